package discovery_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "zk1,zk2,zk3")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	registry := discovery.New(client, "/services")

	me, err := registry.Register(ctx, discovery.Instance{Name: "checkout", Address: "10.0.0.3", Port: 8080})
	if err != nil {
		log.Fatal(err)
	}
	defer me.Close()

	billing, err := registry.Watch(ctx, "billing")
	if err != nil {
		log.Fatal(err)
	}
	defer billing.Close()

	instance, err := billing.Pick()
	if err != nil {
		log.Fatal(err)
	}
	conn, err := net.Dial("tcp", instance.HostPort())
	if err != nil {
		billing.ReportError(instance) // After two errors it is passed over for 30 s.
		return
	}
	defer conn.Close()
}

func ExampleInstance_URI() {
	instance := discovery.Instance{Address: "10.0.0.3", SSLPort: 8443, URISpec: "{scheme}://{address}:{ssl-port}/orders/{order}"}
	fmt.Println(instance.URI(map[string]string{"order": "17"}))
	// Output: https://10.0.0.3:8443/orders/17 <nil>
}
