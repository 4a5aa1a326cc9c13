package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const messageSize, blockSize = 64, 64 * 1024

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func dial(listener net.Listener) net.Conn {
	return must(net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)))
}

func tcpEnds() (near, far net.Conn) {
	listener := listen()
	defer listener.Close()
	return dial(listener), must(listener.Accept())
}

func unixEnds() (near, far net.Conn) {
	pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0))
	wrap := func(descriptor int) net.Conn {
		file := os.NewFile(uintptr(descriptor), "")
		defer file.Close()
		return must(net.FileConn(file))
	}
	return wrap(pair[0]), wrap(pair[1])
}

func pipe() (in, out *os.File) {
	in, out, err := os.Pipe()
	check(err)
	return
}

// For both sides. The key exchange is OpenSSL 3.0's: Go's default adds ML-KEM, which is more work.
func tlsConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile("cert.pem")))
	return &tls.Config{
		Certificates:     []tls.Certificate{must(tls.LoadX509KeyPair("cert.pem", "key.pem"))},
		RootCAs:          roots,
		ServerName:       "127.0.0.1",
		CurvePreferences: []tls.CurveID{tls.X25519},
	}
}

func tlsEnds(config *tls.Config) (near, far *tls.Conn) {
	rawNear, rawFar := tcpEnds()
	near, far = tls.Client(rawNear, config), tls.Server(rawFar, config)
	var server sync.WaitGroup
	server.Go(func() { check(far.Handshake()) })
	check(near.Handshake())
	server.Wait()
	return
}

type duplex struct {
	io.Reader
	io.Writer
}

type withTimeout struct{ net.Conn }

func (peer withTimeout) Read(buffer []byte) (int, error) {
	check(peer.SetReadDeadline(time.Now().Add(30 * time.Second)))
	return peer.Conn.Read(buffer)
}

func roundTrips(near, far io.ReadWriter, count int) (size int) {
	var other sync.WaitGroup
	other.Go(func() {
		buffer := make([]byte, messageSize)
		for done := 0; done < count*messageSize; {
			done += must(far.Write(buffer[:must(far.Read(buffer))]))
		}
	})
	buffer := make([]byte, messageSize)
	for range count {
		must(near.Write(buffer))
		size += must(near.Read(buffer))
	}
	other.Wait()
	return
}

func readToEnd(in io.Reader, buffer []byte) (size int) {
	for {
		got, err := in.Read(buffer)
		if size += got; err == io.EOF {
			return
		}
		check(err)
	}
}

func transfer(out io.WriteCloser, in io.Reader, count int) int {
	return transferEach(out, in, count, blockSize)
}

func transferEach(out io.WriteCloser, in io.Reader, count, each int) int {
	go func() {
		block := bytes.Repeat([]byte("x"), each)
		for range count {
			must(out.Write(block))
		}
		out.Close()
	}()
	return readToEnd(in, make([]byte, blockSize))
}

func tcpRoundTrip(count int) int {
	near, far := tcpEnds()
	return roundTrips(near, far, count)
}

func tcpConnections(count int) (size int) {
	listener := listen()
	go func() {
		greeting := []byte("hello\n")
		for range count {
			peer := must(listener.Accept())
			go func() { must(peer.Write(greeting)); peer.Close() }()
		}
	}()
	buffer := make([]byte, messageSize)
	for range count {
		peer := dial(listener)
		size += readToEnd(peer, buffer)
		peer.Close()
	}
	return
}

func tcpCopy(count int) int {
	source, from := tcpEnds()
	to, sink := tcpEnds()
	go func() { must(io.Copy(to, from)); to.Close() }()
	return transfer(source, sink, count)
}

func tcpLines(count int, owned bool) int {
	near, far := tcpEnds()
	var size int
	var reader sync.WaitGroup
	reader.Go(func() { size = scanLines(far, bufferSize, owned) })
	line := append(bytes.Repeat([]byte("x"), 59), '\n')
	out := bufio.NewWriterSize(near, bufferSize)
	for range count {
		must(out.Write(line))
	}
	check(out.Flush())
	near.Close()
	reader.Wait()
	return size
}

func udpRoundTrip(count int) (size int) {
	far := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	near := must(net.DialUDP("udp", nil, far.LocalAddr().(*net.UDPAddr)))
	go func() {
		buffer := make([]byte, messageSize)
		for range count {
			got, from, err := far.ReadFromUDPAddrPort(buffer)
			check(err)
			must(far.WriteToUDPAddrPort(buffer[:got], from))
		}
	}()
	buffer := make([]byte, messageSize)
	for range count {
		must(near.Write(buffer))
		size += must(near.Read(buffer))
	}
	return
}

func tlsHandshakes(count int) (size int) {
	config := tlsConfig()
	restartClock()
	for range count {
		near, far := tlsEnds(config)
		size += roundTrips(near, far, 1)
		near.Close()
		far.Close()
	}
	return
}

var streamCases = cases{
	"tcp_round_trip/one": tcpRoundTrip,
	// A stop would close the connection, or set its deadline, so the read needs nothing more.
	"tcp_round_trip/select": tcpRoundTrip,
	"tcp_small_writes": func(count int) int {
		near, far := tcpEnds()
		return transferEach(near, far, count, messageSize)
	},
	"tcp_round_trip/timeout": func(count int) int {
		near, far := tcpEnds()
		return roundTrips(near, withTimeout{far}, count)
	},
	"tcp_round_trip/readable": tcpRoundTrip,
	"tcp_round_trip/fifty": func(count int) int {
		return sumOf(50, func() int { return tcpRoundTrip(count / 50) })
	},
	"tcp_bulk":        func(count int) int { near, far := tcpEnds(); return transfer(near, far, count) },
	"tcp_connect":     tcpConnections,
	"tcp_copy":        tcpCopy,
	"tcp_lines/owned": func(count int) int { return tcpLines(count, true) },
	"tcp_lines/views": func(count int) int { return tcpLines(count, false) },
	"udp_round_trip":  udpRoundTrip,
	"unix/round_trip": func(count int) int { near, far := unixEnds(); return roundTrips(near, far, count) },
	"unix/bulk":       func(count int) int { near, far := unixEnds(); return transfer(near, far, count) },
	"pipe/round_trip": func(count int) int {
		farIn, nearOut := pipe()
		nearIn, farOut := pipe()
		return roundTrips(duplex{nearIn, nearOut}, duplex{farIn, farOut}, count)
	},
	"pipe/bulk":     func(count int) int { in, out := pipe(); return transfer(out, in, count) },
	"memory_stream": func(count int) int { near, far := net.Pipe(); return roundTrips(near, far, count) },
	"tls_handshake": tlsHandshakes,
	"tls_round_trip": func(count int) int {
		near, far := tlsEnds(tlsConfig())
		restartClock()
		return roundTrips(near, far, count)
	},
	"tls_bulk": func(count int) int {
		near, far := tlsEnds(tlsConfig())
		restartClock()
		return transfer(far, near, count)
	},
}
