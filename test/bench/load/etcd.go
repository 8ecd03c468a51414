// The benchmark's client for etcd, on etcd's own Go library over gRPC. It takes the arguments and speaks the
// lines of load.c. etcd has no increment, so "add" is one transaction that compares and writes.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"go.etcd.io/etcd/clientv3"
	"go.etcd.io/etcd/clientv3/concurrency"
	"go.etcd.io/etcd/etcdserver/api/v3lock/v3lockpb"
)

type witness struct{ inside, last uint32 }

type report struct {
	Requests  int       `json:"requests"`
	HandOvers int       `json:"hand_overs"`
	RoundUs   []float64 `json:"round_us"`
}

// A round returns whether it took the lock over from another client.
type round func() bool

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func adder(etcd *clientv3.Client, client uint32) round {
	key, count := fmt.Sprintf("k%011x", client), 0
	_, err := etcd.Put(context.Background(), key, "0")
	must(err)
	return func() bool {
		unchanged := clientv3.Compare(clientv3.Value(key), "=", strconv.Itoa(count))
		count++
		write := clientv3.OpPut(key, strconv.Itoa(count))
		answer, err := etcd.Txn(context.Background()).If(unchanged).Then(write).Commit()
		must(err)
		if !answer.Succeeded {
			log.Fatalf("%s was not %d", key, count-1)
		}
		return false
	}
}

// etcd has two forms of its lock: one in the client library, and a service that runs the same on the server.
func acquirer(etcd *clientv3.Client, service bool) func() (release func()) {
	session, err := concurrency.NewSession(etcd, concurrency.WithTTL(10))
	must(err)
	ctx := context.Background()
	if !service {
		lock := concurrency.NewMutex(session, "contended")
		return func() func() {
			must(lock.Lock(ctx))
			return func() { must(lock.Unlock(ctx)) }
		}
	}
	locks := v3lockpb.NewLockClient(etcd.ActiveConnection())
	return func() func() {
		grant, err := locks.Lock(ctx, &v3lockpb.LockRequest{Name: []byte("contended"), Lease: int64(session.Lease())})
		must(err)
		return func() {
			_, err := locks.Unlock(ctx, &v3lockpb.UnlockRequest{Key: grant.Key})
			must(err)
		}
	}
}

func contender(acquire func() func(), client uint32, path string) round {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(err)
	page, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	must(err)
	seen := (*witness)(unsafe.Pointer(&page[0]))
	return func() bool {
		release := acquire()
		if atomic.SwapUint32(&seen.inside, 1) != 0 {
			log.Fatal("two clients held the lock at once")
		}
		last := atomic.SwapUint32(&seen.last, client)
		atomic.StoreUint32(&seen.inside, 0)
		release()
		return last != client
	}
}

func measure(work round, from, until time.Time) report {
	done := report{RoundUs: []float64{}}
	for {
		began := time.Now()
		handedOver := work()
		ended := time.Now()
		if ended.After(until) {
			return done
		}
		if ended.After(from) {
			done.Requests++
			done.RoundUs = append(done.RoundUs, ended.Sub(began).Seconds()*1e6)
			if handedOver {
				done.HandOvers++
			}
		}
	}
}

func main() {
	if len(os.Args) != 8 || os.Args[4] != "1" {
		log.Fatal("give add|lock|lock-service SERVER CLIENT 1 1 0 WITNESS")
	}
	client, err := strconv.Atoi(os.Args[3])
	must(err)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{os.Args[2] + ":2379"}})
	must(err)

	var work round
	if os.Args[1] == "add" {
		work = adder(etcd, uint32(client))
	} else {
		work = contender(acquirer(etcd, os.Args[1] == "lock-service"), uint32(client), os.Args[7])
	}
	work()
	fmt.Println("ready")

	var from, until int64
	input := bufio.NewReader(os.Stdin)
	_, err = fmt.Fscanln(input, &from, &until)
	must(err)
	must(json.NewEncoder(os.Stdout).Encode(measure(work, time.Unix(0, from), time.Unix(0, until))))
	_, err = io.Copy(io.Discard, input)
	must(err)
}
