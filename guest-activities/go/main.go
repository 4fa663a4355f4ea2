// The Go sample: a WASI command, with JSON on standard input and output.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

type message struct {
	Text string `json:"text"`
}

func shout() error {
	var input message
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "shouting", input.Text)
	switch input.Text {
	case "fail":
		return errors.New("told to fail")
	case "garble":
		_, err := fmt.Println("this is not JSON")
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(message{Text: strings.ToUpper(input.Text)})
}

func main() {
	if err := shout(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
