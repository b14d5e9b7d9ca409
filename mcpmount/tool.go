package mcpmount

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

type tool struct {
	definition *mcp.Tool
	handler    mcp.ToolHandler
}

// newTool derives a tool's schemas from its Go types. It does not use the SDK's typed tools,
// whose errors would not read "code: message" and whose round trips through a map cost a third
// of the call. The rules check every value.
func newTool[In, Out any](definition mcp.Tool, run func(context.Context, *visit, In) (Out, error)) tool {
	input := schemaFor[In]()
	definition.InputSchema, definition.OutputSchema = encoded(input), encoded(schemaFor[Out]())
	definition.Annotations.OpenWorldHint, definition.Annotations.DestructiveHint = new(false), new(false)
	names := strings.Join(slices.Sorted(maps.Keys(input.Properties)), ", ")

	return tool{&definition, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var in In
		if err := text.DecodeArguments(req.Params.Arguments, &in, names); err != nil {
			return toolError(ctx, err), nil
		}
		out, err := run(ctx, visitOf(ctx), in)
		if err != nil {
			return toolError(ctx, err), nil
		}
		value, err := text.JSON(out)
		if err != nil {
			return toolError(ctx, err), nil
		}
		return &mcp.CallToolResult{StructuredContent: json.RawMessage(value), Content: []mcp.Content{&mcp.TextContent{Text: string(value)}}}, nil
	}}
}

func schemaFor[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}}, // any JSON value
	})
	if err != nil {
		panic(err) // a mistake in one of this package's types
	}
	return schema
}

// encoded spares the SDK from encoding a schema at each call, where it looks for header parameters.
func encoded(schema *jsonschema.Schema) json.RawMessage {
	raw, _ := json.Marshal(schema) // it was made from a Go type
	return raw
}

// public returns what an agent is told of err, unless the door answers in its place.
func public(ctx context.Context, err error) *fault.Error {
	if visitOf(ctx).CutFor(err) {
		return fault.ErrUnavailable
	}
	return fault.Public(ctx, err)
}

// toolError words a refusal as "code: message", which a model can act on.
func toolError(ctx context.Context, err error) *mcp.CallToolResult {
	f := public(ctx, err)
	code := f.Code
	if code == fault.TooLarge {
		code = fault.Invalid
	}
	return errorResult(string(code), f.Error())
}

func errorResult(code, message string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: code + ": " + message}}}
}
