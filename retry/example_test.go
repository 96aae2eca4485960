package retry_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docent-go/docent/retry"
)

func ExampleDo() {
	policy := retry.Exponential(time.Millisecond, time.Second, 5)
	attempts := 0
	err := retry.Do(context.Background(), policy, func(context.Context) error {
		if attempts++; attempts < 3 {
			return errors.New("not yet")
		}
		return nil
	})
	fmt.Println(attempts, err)
	// Output: 3 <nil>
}

func ExamplePermanent() {
	err := retry.Do(context.Background(), retry.Forever(time.Second), func(context.Context) error {
		return retry.Permanent(errors.New("wrong password"))
	})
	fmt.Println(err)
	// Output: wrong password
}
