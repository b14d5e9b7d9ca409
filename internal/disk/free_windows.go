package disk

import "golang.org/x/sys/windows"

// Free returns the bytes that can still be written in the folder.
func Free(dir string) (bytes uint64, known bool) {
	name, err := windows.UTF16PtrFromString(dir)
	known = err == nil && windows.GetDiskFreeSpaceEx(name, &bytes, nil, nil) == nil
	return bytes, known
}
