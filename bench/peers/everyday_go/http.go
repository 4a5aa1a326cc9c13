package main

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// Reads a body, in one piece if its size is known.
func wholeBody(body io.Reader, size int64) ([]byte, error) {
	if size < 0 || size > 8<<20 {
		return io.ReadAll(body)
	}
	content := make([]byte, size)
	_, err := io.ReadFull(body, content)
	return content, err
}

func serveSite(listener net.Listener) {
	hello, piece := []byte("Hello, World!"), bytes.Repeat([]byte("x"), 1024)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Write(hello)
	})
	routes.HandleFunc("GET /users/{user}/posts/{post}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"user":"`+r.PathValue("user")+`","post":"`+r.PathValue("post")+
			`","sort":"`+r.URL.Query().Get("sort")+`"}`)
	})
	routes.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		if content, err := wholeBody(r.Body, r.ContentLength); err == nil {
			w.Header().Set("Content-Type", "text/plain")
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			w.Write(content)
		}
	})
	routes.HandleFunc("GET /stream", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		for range 16 {
			w.Write(piece)
		}
	})
	routes.HandleFunc("GET /wait", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Millisecond)
		w.Header().Set("Content-Type", "text/plain")
		w.Write(hello)
	})
	routes.HandleFunc("GET /events", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range 16 {
			fmt.Fprintf(w, "data: %s\n\n", piece[:100])
		}
	})
	routes.HandleFunc("POST /upload", func(w http.ResponseWriter, r *http.Request) {
		parts, size := must(r.MultipartReader()), int64(0)
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			count, _ := io.Copy(io.Discard, part)
			size += count
		}
		fmt.Fprint(w, size)
	})
	writers := sync.Pool{New: func() any { return must(gzip.NewWriterLevel(nil, 4)) }}
	routes.HandleFunc("GET /gzip/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		coded := writers.Get().(*gzip.Writer)
		defer writers.Put(coded)
		coded.Reset(w)
		coded.Write(must(os.ReadFile("www/" + r.PathValue("name"))))
		coded.Close()
	})
	routes.HandleFunc("GET /compute", func(w http.ResponseWriter, _ *http.Request) {
		for end := time.Now().Add(time.Millisecond); time.Now().Before(end); {
		}
		io.WriteString(w, "done")
	})
	routes.Handle("GET /www/", http.StripPrefix("/www", http.FileServer(http.Dir("www"))))
	server := http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	check(server.Serve(listener))
}

func serveEcho(listener net.Listener) {
	for {
		peer := must(listener.Accept())
		go func() {
			defer peer.Close()
			buffer := make([]byte, 1024)
			for {
				size, err := peer.Read(buffer)
				if err != nil {
					return
				}
				peer.Write(buffer[:size])
			}
		}()
	}
}

func serveSecure(listener net.Listener) {
	config := tlsConfig()
	config.NextProtos = []string{"h2", "http/1.1"}
	serveSite(tls.NewListener(listener, config))
}

var servers = map[string]func(net.Listener){
	"http":          serveSite,
	"http_crowd":    serveSite,
	"http2":         serveSite,
	"https":         serveSecure,
	"https2":        serveSecure,
	"echo_readable": serveEcho,
}

func fetch(path string, atOnce, count int, http2 bool) int {
	url := "http://127.0.0.1:" + os.Getenv("PORT") + path
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	web := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, Protocols: &protocols}}
	return sumOf(atOnce, func() (size int) {
		for range count / atOnce {
			page := must(web.Get(url))
			size += len(must(wholeBody(page.Body, page.ContentLength)))
			page.Body.Close()
		}
		return
	})
}

var httpCases = cases{
	"http_client/one":    func(count int) int { return fetch("/", 1, count, false) },
	"http_client/fifty":  func(count int) int { return fetch("/", 50, count, false) },
	"http_client/1m":     func(count int) int { return fetch("/www/1m.bin", 1, count, false) },
	"http2_client/one":   func(count int) int { return fetch("/", 1, count, true) },
	"http2_client/fifty": func(count int) int { return fetch("/", 50, count, true) },
	"http2_client/1m":    func(count int) int { return fetch("/www/1m.bin", 1, count, true) },
}
