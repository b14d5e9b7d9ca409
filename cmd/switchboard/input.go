package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

var errInterrupted = errors.New("interrupted")

// interruptible gives up on a read at a signal, which would otherwise wait for the input to end.
func interruptible(ctx context.Context, read func() (string, error)) (string, error) {
	var s string
	done := make(chan error, 1)
	go func() {
		var err error
		s, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return s, err
	case <-ctx.Done():
		return "", errInterrupted
	}
}

var piped = bufio.NewScanner(text.WithoutBOM(os.Stdin))

// stdinLine reads a secret that was piped in, as an editor saved it.
func stdinLine(ctx context.Context) (string, error) { return readLine(ctx, piped) }

func readLine(ctx context.Context, lines *bufio.Scanner) (string, error) {
	return interruptible(ctx, func() (string, error) {
		if !lines.Scan() {
			return "", errors.Join(fault.New(fault.Invalid, "standard input is empty, or lacks a line"), lines.Err())
		}
		if !utf8.Valid(lines.Bytes()) {
			return "", fault.New(fault.Invalid, "standard input is not UTF-8 text; save it as UTF-8")
		}
		return strings.TrimPrefix(lines.Text(), "\ufeff"), nil // each of several files that were joined may have one
	})
}

// readInput reads the file that a flag names, or standard input for -. It stops once past the limit.
func readInput(ctx context.Context, flag, path string, limit int64) (string, error) {
	source := os.Stdin
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil {
			return "", fault.Field(flag, "%v", err)
		}
		defer source.Close()
	}
	return interruptible(ctx, func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(text.WithoutBOM(source), limit+1))
		if err != nil {
			return "", fault.Field(flag, "%v", err)
		}
		if int64(len(data)) > limit {
			return "", fault.Field(flag, "is over the limit of %d MiB", limit>>20)
		}
		return string(data), nil
	})
}

func onTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// agrees asks the person at the terminal. Anything but yes is no.
func agrees(ctx context.Context, question string) bool {
	say("%s [y/N]", question)
	answer, _ := readLine(ctx, bufio.NewScanner(os.Stdin)) // piped would wait for a third byte
	return strings.HasPrefix(text.Fold(answer), "y")
}

type passwordInput struct {
	PasswordStdin bool `env:"-" help:"Read the password from standard input, and do not ask for it."`
}

// password is never taken from an argument, which other users of the machine could see.
func (p passwordInput) password(ctx context.Context, prompt string) (string, error) {
	if p.PasswordStdin {
		return stdinLine(ctx)
	}
	if !onTerminal() {
		return "", fault.New(fault.Invalid, "there is no terminal to ask for the password on; pipe it in with --password-stdin")
	}
	fmt.Fprint(os.Stderr, prompt+": ")
	defer fmt.Fprintln(os.Stderr)
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(password), cmp.Or(err, ctx.Err())
}
