// Versions that build with the Go of Debian 12.
module clients

go 1.19

require (
	github.com/gomodule/redigo v1.9.3
	github.com/redis/go-redis/v9 v9.14.1
	github.com/redis/rueidis v1.0.14-go1.18
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dgryski/go-rendezvous v0.0.0-20200823014737-9f7001d12a5f // indirect
)
