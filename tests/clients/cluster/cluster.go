// Go's cluster client. programs.rs describes the protocol.
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	tags, _ := strconv.Atoi(os.Getenv("TAGS"))
	pause, _ := time.ParseDuration(os.Getenv("PAUSE_MS") + "ms")
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{os.Getenv("SEED")},
	})
	for turn := 0; ; turn++ {
		tag := fmt.Sprint("go-redis-", turn%tags)
		if id, err := client.Incr(context.Background(), tag).Result(); err == nil {
			fmt.Println(tag, "returned", id)
		} else {
			fmt.Println(tag, "failed", err)
			client.ReloadState(context.Background())
		}
		time.Sleep(pause)
	}
}
