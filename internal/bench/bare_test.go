package bench

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/e2e"
	"switchboard/internal/e2e/programs"
)

// bareArgument makes the test binary a server on the Go SDK with no auth, at a port or on stdio.
const bareArgument = "serve-bare"

type echoed struct {
	Text string `json:"text"`
}

const echoArgs = `"text":"hello"`

func echoOf(args string) string { return `"structuredContent":{` + args + `}` }

func serveBare(port string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "bare", Version: "1"}, nil)
	echo := func(_ context.Context, _ *mcp.CallToolRequest, in echoed) (*mcp.CallToolResult, echoed, error) {
		return nil, in, nil
	}
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, echo)
	// As many arguments, and as long, as the larger tools of real servers have.
	arguments := map[string]*jsonschema.Schema{"text": {Type: "string"}}
	for i := range 20 {
		arguments[fmt.Sprint("option_", i)] = &jsonschema.Schema{Type: "string", Description: strings.Repeat("what it is for ", 10)}
	}
	mcp.AddTool(server, &mcp.Tool{Name: "wide", InputSchema: &jsonschema.Schema{Type: "object", Properties: arguments}}, echo)
	large := strings.Repeat("a line of a file\n", 1<<20/17) + "the end"
	mcp.AddTool(server, &mcp.Tool{Name: "large"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: large}}}, nil, nil
	})
	if port == "stdio" {
		_ = server.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
		return
	}
	panic(http.ListenAndServe("127.0.0.1:"+port,
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})))
}

// startPeer runs a program that takes its port last, and returns its address.
func startPeer(b *testing.B, program string, args ...string) string {
	port := programs.FreePort()
	e2e.Beside(b, port, exec.Command(program, append(args, port)...))
	return "127.0.0.1:" + port
}

func startBare(b *testing.B) string { return startPeer(b, e2e.Must(os.Executable())(b), bareArgument) }

func startNode(b *testing.B, script string) string {
	const packages = "../e2e/interop"
	e2e.NeedPackages(b, packages)
	return startPeer(b, "env", "NODE_ENV=production", "node", packages+"/peers/"+script)
}
