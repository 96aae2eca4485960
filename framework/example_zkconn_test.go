package framework_test

import (
	"fmt"
	"log"
)

func ExampleClient_ZKConn() {
	conn, _, err := client.ZKConn()
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close() // The client's session stays open.

	// From here on, this is ordinary go-zookeeper code.
	data, _, changed, err := conn.GetW("/config/colour")
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("the colour is", string(data))
	event := <-changed
	fmt.Println(event.Type, event.Err)
}
