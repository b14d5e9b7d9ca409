package interop

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/e2e"
	"switchboard/internal/e2e/programs"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

func startWithUpstreams(t *testing.T, specs map[string]upstream.Spec) (*e2e.Server, *e2e.Person) {
	file := filepath.Join(t.TempDir(), "upstreams.json")
	e2e.Check(t, os.WriteFile(file, []byte(`{"mcpServers":`+e2e.JSON(specs)+`}`), 0o600))
	s := e2e.StartBinary(t, "--upstreams", file)
	return s, s.Admin()
}

func TestFilesystemServerBehindAReadOnlyEndpoint(t *testing.T) {
	t.Parallel()
	needPackages(t)
	dir := e2e.Must(filepath.EvalSymlinks(t.TempDir()))(t)
	note := filepath.Join(dir, "note.txt")
	e2e.Check(t, os.WriteFile(note, []byte("as it was"), 0o600))
	script := e2e.Must(filepath.Abs("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"))(t)
	s, admin := startWithUpstreams(t, map[string]upstream.Spec{"files": {Command: "node", Args: []string{script, dir}}})

	e := e2e.Decode[api.Endpoint](admin.TryVend(`"read_only":["files"],"ttl":"1h"`).Want(http.StatusCreated))
	write := `"path":` + e2e.JSON(note) + `,"content":"changed"`
	for _, era := range e2e.Eras {
		tools := strings.Join(s.DialKey(era, e.URL, e.Key).ToolNames(), " ")
		e2e.Contains(t, tools, "files_read_text_file", "files_list_directory")
		e2e.Lacks(t, tools, "write", "edit", "move", "create")
		agent := s.Agent(e.URL, e.Key).In(era)
		e2e.Contains(t, agent.Try("files_write_file", write).Error, "unknown tool")
		e2e.Equal(t, "the file", agent.Call("files_read_text_file", `"path":`+e2e.JSON(note)).Said, "as it was")
		e2e.Contains(t, agent.Try("files_read_text_file", `"path":`+e2e.JSON(script)).Error, "Access denied")
	}

	writer := admin.VendTools("files_write_file")
	s.Agent(writer.URL, writer.Key).Call("files_write_file", write)
	e2e.Equal(t, "the file", string(e2e.Must(os.ReadFile(note))(t)), "changed")
}

func TestEverythingServerOnBothEras(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "everything")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	specs := map[string]upstream.Spec{"stdio": {Command: program}}
	for name, stateless := range map[string]bool{"older": false, "modern": true} {
		port := programs.FreePort()
		address := "127.0.0.1:" + port
		e2e.Beside(t, port, exec.Command(program, "-http", address, "-stateless="+strconv.FormatBool(stateless)))
		specs[name] = upstream.Spec{URL: "http://" + address + "/mcp"}
	}
	s, admin := startWithUpstreams(t, specs)

	wants := map[string]string{
		"test_simple_text": `"type":"text"`, "test_image_content": `"type":"image"`, "test_audio_content": `"type":"audio"`,
		"test_embedded_resource": `"type":"resource"`, "test_multiple_content_types": `"type":"image"`, "test_error_handling": `"isError":true`,
		"test_tool_with_progress": `"type":"text"`, "test_input_required_result_elicitation": "",
	}
	for name := range specs {
		var tools []string
		for tool := range wants {
			tools = append(tools, name+"_"+tool)
		}
		e := admin.VendTools(append(tools, name+"_test_x_mcp_header")...)
		for _, era := range e2e.Eras {
			t.Log(name, "from", era)
			client := s.DialKey(era, e.URL, e.Key)
			e2e.Equal(t, "the number of tools", len(client.ToolNames()), len(wants)+1)
			for tool, want := range wants {
				params := &mcp.CallToolParams{Name: name + "_" + tool}
				params.SetProgressToken(tool)
				result, err := client.CallTool(t.Context(), params)
				if want == "" { // its question must not reach the agent
					e2e.Equal(t, "the call failed", err != nil || (result.IsError && result.InputRequests == nil), true)
					continue
				}
				e2e.Check(t, err)
				e2e.Contains(t, e2e.JSON(result), want)
			}
			e2e.Equal[any](t, "the progress token", e2e.Receive(t, "progress", client.Progress).ProgressToken, "test_tool_with_progress")
			client.Call(name+"_test_x_mcp_header", `"region":"eu","level":1`)
		}
	}
}
