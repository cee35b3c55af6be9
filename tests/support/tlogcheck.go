// Checks checkpoints and proofs with Go's own transparency-log packages, and prints a verdict for each.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type claim struct {
	Key, Checkpoint, Earlier, Leaf string
	Index                          int64
	Proof                          []tlog.Hash
}

// tlog.ParseTree takes only Go's own origin, so the lines are split here.
func open(text, key string) (size int64, root tlog.Hash, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return
	}
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	if err != nil {
		return
	}
	lines := strings.Split(opened.Text, "\n")
	if size, err = strconv.ParseInt(lines[1], 10, 64); err == nil {
		root, err = tlog.ParseHash(lines[2])
	}
	return
}

func check(c claim) error {
	size, root, err := open(c.Checkpoint, c.Key)
	if err != nil {
		return err
	}
	if c.Earlier == "" {
		return tlog.CheckRecord(c.Proof, size, root, c.Index, tlog.RecordHash([]byte(c.Leaf)))
	}
	oldSize, oldRoot, err := open(c.Earlier, c.Key)
	if err != nil {
		return err
	}
	return tlog.CheckTree(c.Proof, size, root, oldSize, oldRoot)
}

func main() {
	var claims []claim
	if err := json.NewDecoder(os.Stdin).Decode(&claims); err != nil {
		panic(err)
	}
	for _, c := range claims {
		fmt.Println(check(c) == nil)
	}
}
