// Command etcdmember runs one etcd member from a configuration file, so that
// tests can kill and freeze it like any other process.
package main

import (
	"log"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: etcdmember CONFIG_FILE")
	}
	config, err := embed.ConfigFromFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(<-member.Err())
}
