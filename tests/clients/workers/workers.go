// Go's counters. mod.rs describes the protocol.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
)

type draw func() (int64, error)

var ctx = context.Background()
var pause = must(time.ParseDuration(os.Getenv("PAUSE_MS") + "ms"))

var cases = map[string]func(url, key string) draw{
	"go-redis":       goRedis,
	"go-redis-watch": goRedisWatch,
	"rueidis":        rueidisIncr,
	"redigo":         redigoIncr,
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func goRedis(url, key string) draw {
	client := redis.NewClient(must(redis.ParseURL(url)))
	return func() (int64, error) { return client.Incr(ctx, key).Result() }
}

// Reads, adds one and writes back, and tries again if another worker came between.
func goRedisWatch(url, key string) draw {
	client := redis.NewClient(must(redis.ParseURL(url)))
	return func() (id int64, err error) {
		increment := func(tx *redis.Tx) error {
			last, err := tx.Get(ctx, key).Int64()
			if err != nil && err != redis.Nil {
				return err
			}
			id = last + 1
			_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
				return pipe.Set(ctx, key, id, 0).Err()
			})
			return err
		}
		time.Sleep(5 * pause)
		for {
			if err = client.Watch(ctx, increment, key); err != redis.TxFailedErr {
				return id, err
			}
		}
	}
}

func rueidisIncr(url, key string) draw {
	address := strings.TrimPrefix(url, "redis://")
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{address}}))
	return func() (int64, error) {
		return client.Do(ctx, client.B().Incr().Key(key).Build()).AsInt64()
	}
}

func redigoIncr(url, key string) draw {
	dial := func() (redigo.Conn, error) { return redigo.DialURL(url) }
	pool := redigo.Pool{MaxIdle: 1, Dial: dial}
	return func() (int64, error) {
		connection := pool.Get()
		defer connection.Close()
		return redigo.Int64(connection.Do("INCR", key))
	}
}

func work(name string, worker int, next draw) {
	for {
		if id, err := next(); err == nil {
			fmt.Println(name, worker, "returned", id)
		} else {
			fmt.Println(name, worker, "failed", err)
		}
		time.Sleep(pause)
	}
}

func main() {
	for name, connect := range cases {
		for worker, target := range strings.Fields(os.Getenv("WORKERS")) {
			prefix, url, _ := strings.Cut(target, "@")
			go work(name, worker, connect(url, prefix+":"+name))
		}
	}
	select {}
}
