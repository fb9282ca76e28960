package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
)

// standardStream is the file name that stands for standard input or output.
const standardStream = "-"

func newSnapshotCommand() *cobra.Command {
	return newStoreCommand(&cobra.Command{
		Use:   "snapshot --data-dir DIR FILE",
		Short: "Copy the embedded store to a file, or with - to standard output",
		Long:  "Writes a consistent copy of the embedded store in etcd's snapshot format. The server may be serving meanwhile.",
	}, func(command *cobra.Command, dir, file string) error {
		if file != standardStream {
			return snapshotToFile(command.Context(), dir, file)
		}
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("a snapshot is binary: redirect it to a file, and leave out the -t of kubectl exec")
		}
		return embeddedetcd.Snapshot(command.Context(), dir, command.OutOrStdout())
	})
}

// snapshotToFile replaces an earlier backup only with a whole one.
func snapshotToFile(ctx context.Context, dir, file string) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one, or - for standard output", file)
	}
	partial, err := os.CreateTemp(filepath.Dir(file), filepath.Base(file)+".partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(embeddedetcd.Snapshot(ctx, dir, partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), file)
}

func newRestoreCommand() *cobra.Command {
	return newStoreCommand(&cobra.Command{
		Use:   "restore --data-dir DIR FILE",
		Short: "Make a snapshot the embedded store, from a file or with - from standard input",
		Long:  "Checks a snapshot and makes it the embedded store. The server must be stopped, or be a member that waits for a store. A store that is already there is moved aside.",
	}, func(command *cobra.Command, dir, file string) error {
		snapshot := io.NopCloser(command.InOrStdin())
		if file != standardStream {
			var err error
			if snapshot, err = os.Open(file); err != nil {
				return err
			}
		}
		defer snapshot.Close()
		previous, err := embeddedetcd.Restore(dir, snapshot)
		if err != nil {
			return fmt.Errorf("restoring %s: %w", file, err)
		}
		command.Printf("Restored the store in %s.\n", dir)
		if previous != "" {
			command.Printf("The one that was there is now %s.\n", previous)
		}
		return nil
	})
}

// newStoreCommand completes a command that takes a data directory and one file.
func newStoreCommand(command *cobra.Command, run func(command *cobra.Command, dir, file string) error) *cobra.Command {
	dir := command.Flags().String("data-dir", "", "Directory of the embedded etcd, as given to the server.")
	command.DisableFlagsInUseLine = true
	command.RunE = func(command *cobra.Command, args []string) error {
		if *dir == "" || len(args) != 1 {
			return fmt.Errorf("give a data directory and one file: %s", command.UseLine())
		}
		return run(command, *dir, args[0])
	}
	return command
}
