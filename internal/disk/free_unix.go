//go:build !windows

package disk

import "golang.org/x/sys/unix"

// Free returns the bytes that can still be written in the folder.
func Free(dir string) (bytes uint64, known bool) {
	var fs unix.Statfs_t
	known = unix.Statfs(dir, &fs) == nil && fs.Blocks > 0
	return fs.Bavail * uint64(fs.Bsize), known
}
