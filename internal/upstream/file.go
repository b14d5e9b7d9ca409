package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"switchboard/internal/text"
)

// The limits of the upstreams file. A client's own settings file can be large.
const (
	maxFile      = 8 << 20
	maxFileDepth = 100
)

// LoadFile takes the upstreams in a file of the form that MCP clients keep. It must be called before the server starts.
func (s *Service) LoadFile(ctx context.Context, path string) error {
	file, err := s.parseFile(path)
	if err != nil {
		return err
	}
	for name := range file {
		if r, err := s.store.AdoptUpstream(ctx, name); err != nil {
			return err
		} else if r.Sealed != "" {
			return fmt.Errorf("entry %q: an admin has added an upstream of that name; rename this one, or remove that one first", name)
		}
	}
	s.file = file
	return nil
}

func (s *Service) parseFile(path string) (map[string]Spec, error) {
	entries, err := readFile(path)
	if err != nil {
		return nil, err
	}
	file := map[string]Spec{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := s.addEntry(file, key, entries[key], filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("entry %q: %w", text.Clip(key, 100), err)
		}
	}
	return file, nil
}

func (s *Service) addEntry(file map[string]Spec, key string, raw json.RawMessage, dir string) error {
	spec, enabled, err := parseEntry(raw, dir)
	if err != nil || !enabled {
		return err
	}
	// Clients allow any name, and their docs use such as "Brave Search" and "io.github.org/server".
	name, err := text.Name("name", text.Hyphenate(strings.NewReplacer("/", " ", "@", " ").Replace(key)))
	if _, taken := file[name]; taken {
		return fmt.Errorf("another entry is also named %s", name)
	} else if err != nil {
		return err
	}
	file[name], err = spec.normal(s.out)
	return err
}

func readFile(path string) (map[string]json.RawMessage, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(text.WithoutBOM(f), maxFile+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFile:
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxFile>>20)
	case !utf8.Valid(data) || bytes.ContainsRune(data, 0):
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	case text.Depth(data) > maxFileDepth:
		return nil, fmt.Errorf("it is nested more than %d deep", maxFileDepth)
	}
	if data, err = standardJSON(data); err != nil {
		return nil, err
	}
	var sections struct{ MCPServers, Servers map[string]json.RawMessage }
	if json.Unmarshal(data, &sections) != nil || (sections.MCPServers == nil) == (sections.Servers == nil) {
		return nil, errors.New(`it must be an object with either "mcpServers" or "servers", which maps each name to its entry`)
	}
	if sections.Servers != nil {
		return sections.Servers, nil
	}
	return sections.MCPServers, nil
}

// standardJSON drops the comments and final commas that editors allow, and refuses a key that is there twice.
func standardJSON(data []byte) ([]byte, error) {
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)) + "\n")
	tree, err := hujson.Parse(data)
	if err != nil {
		// The library goes on to quote the value, which may be a secret.
		where, _, literal := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")
		if literal {
			where += `this value is not JSON; put text in straight double quotes, and write each backslash twice, as in "C:\\tools"`
		}
		return nil, errors.New(where)
	}
	for value := range tree.All() {
		object, ok := value.Value.(*hujson.Object)
		if !ok {
			continue
		}
		seen := map[string]bool{}
		for _, member := range object.Members {
			key := member.Name.Value.(hujson.Literal).String()
			if seen[key] {
				return nil, fmt.Errorf("line %d: %q is given twice", 1+bytes.Count(data[:member.Name.StartOffset], []byte("\n")), text.Clip(key, 100))
			}
			seen[key] = true
		}
	}
	tree.Standardize()
	return tree.Pack(), nil
}
