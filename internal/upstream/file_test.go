package upstream

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"switchboard/internal/egress"
)

func load(t *testing.T, dir, content string) (map[string]Spec, error) {
	t.Helper()
	path := filepath.Join(dir, "upstreams.json")
	out, err := egress.New(nil, nil)
	if err != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		t.Fatal("could not set the test up")
	}
	return (&Service{out: out}).parseFile(path)
}

func TestFileLoadsTheSameHoweverItIsWritten(t *testing.T) {
	t.Setenv("SEARCH_KEY", "k3y")
	dir := t.TempDir()
	const plain = `{
  "mcpServers": {
    "my-files": {"command": "npx", "args": ["-y", "C:\\Users\\zoë"], "env": {"PORT": "3000"}},
    "search": {"url": "https://mcp.example.com/mcp", "headers": {"Authorization": "Bearer ${SEARCH_KEY}"}}
  }
}`
	want := map[string]Spec{
		"my-files": {Command: "npx", Args: []string{"-y", `C:\Users\zoë`}, Env: map[string]string{"PORT": "3000"}, Dir: dir},
		"search":   {URL: "https://mcp.example.com/mcp", Headers: map[string]string{"Authorization": "Bearer k3y"}},
	}
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		return encoded
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	for name, content := range map[string]string{
		"plain":          plain,
		"Notepad":        "\ufeff" + edit("\n", "\r\n") + "\r\n",
		"PowerShell":     utf16(unicode.LittleEndian),
		"big-endian":     utf16(unicode.BigEndian),
		"comments":       edit("{\n", "{ // a comment\n", `"}}`+"\n", `"}}, /* and a comma */`+"\n") + " // the end",
		"Claude Desktop": edit(`"mcpServers"`, `"globalShortcut": "", "preferences": {"a": [1]}, "mcpServers"`, `"my-files"`, `" My Files "`, `"3000"`, `3000`),
		"Claude Code":    edit(`"url"`, `"type": "http", "url"`, "${SEARCH_KEY}", "${SEARCH_KEY:-none}", `"npx"`, `"${UNSET_RUNNER:-npx}"`),
		"VS Code":        edit(`"mcpServers"`, `"inputs": [], "servers"`, `"command"`, `"type": "stdio", "command"`, "${", "${env:"),
		"Gemini":         edit(`"url"`, `"timeout": 5000, "trust": false, "httpUrl"`, "${SEARCH_KEY}", "$SEARCH_KEY"),
		"Windsurf":       edit(`"url": "`, `"serverUrl": " `, "Authorization", "authorization"),
		"Cline":          edit(`"url"`, `"type": "streamableHttp", "autoApprove": [], "disabled": false, "url"`, `"search"`, `"off": {"odd": 1, "disabled": true}, "search"`),
	} {
		got, err := load(t, dir, content)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestVariableWithoutBracesExpandsOnlyAsAWordOfItsOwn(t *testing.T) {
	t.Setenv("TOOLS", "/bin:${TOOLS}")
	for given, want := range map[string]string{
		"/venv:$TOOLS": "/venv:/bin:${TOOLS}", "$TOOLS:/venv": "/bin:${TOOLS}:/venv", "a=$TOOLS $TOOLS": "a=/bin:${TOOLS} /bin:${TOOLS}",
		"pa$TOOLS": "pa$TOOLS", "$TOOLSy": "$TOOLSy", "$2a$10$X": "$2a$10$X", "$ORIGIN_UNSET/lib": "$ORIGIN_UNSET/lib",
	} {
		got, err := load(t, t.TempDir(), `{"mcpServers": {"a": {"command": "sh", "args": ["$TOOLS"], "env": {"X": "`+given+`"}}}}`)
		if err != nil || got["a"].Env["X"] != want || got["a"].Args[0] != "$TOOLS" {
			t.Errorf("%s gave %+v, %v", given, got, err)
		}
	}
}

func TestBadFileNamesTheEntryAndTheCause(t *testing.T) {
	for content, want := range map[string]string{
		`{"a": {"url": "https://a.example", "headers": {"X": "${UNSET_KEY}"}}}`:     `entry "a": ${UNSET_KEY} is not a variable`,
		`{"a": {"url": "https://a.example", "headers": {"X": "${input:token}"}}}`:   `entry "a": ${input:token} is not a variable`,
		`{"a": {"url": "https://a.example", "headers": {"X": "hunter2 $UNSET"}}}`:   `entry "a": X: it ends in a variable that is not set`,
		`{"a": {"url": "https://a.example?key=$UNSET"}}`:                            `entry "a": url: it ends in a variable that is not set`,
		`{"a": {"url": "https://a.example", "oauth": {"client_secret": "$UNSET"}}}`: `entry "a": client_secret: it ends in a variable`,
		`{"a": {"command": "x", "env": {"KEY": "$_UNSET "}}}`:                       `entry "a": KEY: it ends in a variable`,
		`{"a": {"type": "sse", "url": "https://a.example/sse"}}`:                    `entry "a": the transport sse is not supported`,
		`{"a": {"type": "http", "command": "x"}}`:                                   `entry "a": the type "http" does not fit`,
		`{"a": {"command": "x", "url": "https://a.example"}}`:                       `entry "a": command: a local server takes only`,
		`{"a": {"url": "https://a.example", "httpUrl": "https://b.example"}}`:       `entry "a": it has more than one URL`,
		`{"a": {}}`: `entry "a": it needs a command or a url`,
		`{"a": {"command": "x", "disabledTools": ["rm"]}}`:    `entry "a": unknown field "disabledTools"`,
		`{"a": {"command": "x", "args": "-y pkg"}}`:           `entry "a": args cannot be a JSON string`,
		`{"a": {"url": "http://a.example/mcp?key=hunter2"}}`:  `entry "a": url: plain http to a.example`,
		`{"a": {"url": "a.example/mcp?key=hunter2"}}`:         `entry "a": url: "a.example/…" is not an http`,
		`{"A b": {"command": "x"}, "a-b": {"command": "y"}}`:  `entry "a-b": another entry is also named a-b`,
		"{\"a\": {\"command\": \"x\"},\n\"a\": {}}":           `line 2: "a" is given twice`,
		"{\"a\": {\n\"command\": \"C:\\Users\\hunter2\"}}":    `line 2, column 12: this value is not JSON`,
		"{\"a\": {\"command\": \"zo\xeb\"}}":                  "save it as UTF-8",
		`[{"command": "x"}]`:                                  `either "mcpServers" or "servers"`,
		strings.Repeat("[", 1000) + strings.Repeat("]", 1000): "nested more than 100 deep",
	} {
		_, err := load(t, t.TempDir(), `{"mcpServers": `+content+`}`)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80s\ngave %v\nwant %s", content, err, want)
		}
	}
}
