package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
)

func appendRecords(count int, buffered bool) int {
	record := bytes.Repeat([]byte("x"), 100)
	log := must(os.OpenFile("output", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))
	defer log.Close()
	if buffered {
		out := bufio.NewWriterSize(log, fileBufferSize)
		for range count {
			must(out.Write(record))
		}
		check(out.Flush())
	} else {
		for range count {
			must(log.Write(record))
		}
	}
	return int(must(log.Stat()).Size())
}

func readPages(count int) (size int) {
	data := must(os.Open("www/1m.bin"))
	defer data.Close()
	page := make([]byte, 4096)
	for i := range count {
		size += must(data.ReadAt(page, int64(i%256*4096)))
	}
	return
}

func readWhole(path string, count int) (size int) {
	for range count {
		size += len(must(os.ReadFile(path)))
	}
	return
}

func createAndRemove(count int) (done int) {
	content := bytes.Repeat([]byte("x"), 1024)
	for ; done < count; done++ {
		made := must(os.OpenFile("output", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666))
		must(made.Write(content))
		check(made.Close())
		check(os.Remove("output"))
	}
	return
}

func copyFile(count int) (size int) {
	for range count {
		from := must(os.Open("www/1m.bin"))
		to := must(os.OpenFile("output", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666))
		size += int(must(io.Copy(to, from)))
		check(os.Remove("output"))
		check(to.Close())
		from.Close()
	}
	return
}

func openAndClose(path string, count int) (opened int) {
	for range count {
		if file, err := os.Open(path); err == nil {
			opened++
			file.Close()
		}
	}
	return
}

func statByPath(count int) (size int) {
	for range count {
		size += int(must(os.Stat("www/1k.bin")).Size())
	}
	return
}

// As large as weft's buffers, where bufio's own are of 4 KB.
const bufferSize, fileBufferSize = 16 * 1024, 64 * 1024

// Keeps the compiler from making a line that is only measured into a view.
var lastLine string

func scanLines(from io.Reader, capacity int, owned bool) (size int) {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, capacity), 1<<20)
	for lines.Scan() {
		if owned {
			lastLine = lines.Text()
			size += len(lastLine)
		} else {
			size += len(lines.Bytes())
		}
	}
	check(lines.Err())
	return
}

func fileLines(count int, owned bool) (size int) {
	for range count / 20_000 {
		file := must(os.Open("lines.txt"))
		size += scanLines(file, fileBufferSize, owned)
		file.Close()
	}
	return
}

// One buffer serves for all the chunks.
func readInChunks(count int) (size int) {
	for range count {
		file := must(os.Open("www/1m.bin"))
		size += readToEnd(file, make([]byte, fileBufferSize))
		file.Close()
	}
	return
}

func runEcho(count int) (size int) {
	for range count {
		size += len(must(exec.Command("/bin/echo", "hello").Output()))
	}
	return
}

var fileCases = cases{
	"file_append/direct":   func(count int) int { return appendRecords(count, false) },
	"file_append/buffered": func(count int) int { return appendRecords(count, true) },
	"file_read_4k":         readPages,
	"file_whole/1k":        func(count int) int { return readWhole("www/1k.bin", count) },
	"file_whole/1m":        func(count int) int { return readWhole("www/1m.bin", count) },
	"file_whole/chunks":    readInChunks,
	"file_create":          createAndRemove,
	"file_copy":            copyFile,
	"file_open/present":    func(count int) int { return openAndClose("www/1k.bin", count) },
	"file_open/missing":    func(count int) int { return openAndClose("www/none", count) },
	"file_stat":            statByPath,
	"file_lines/owned":     func(count int) int { return fileLines(count, true) },
	"file_lines/views":     func(count int) int { return fileLines(count, false) },
	"subprocess":           runEcho,
}
