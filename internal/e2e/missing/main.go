// Command missing prints a line for each suite that this machine will skip, since go test hides
// what a passing package prints.
package main

import (
	"fmt"

	"switchboard/internal/e2e/programs"
)

func main() {
	for _, p := range programs.All {
		if p.Path() == "" {
			fmt.Println("skipped:", p.HowToEnable)
		}
	}
}
