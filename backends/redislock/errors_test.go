package redislock

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type replyError string

func (e replyError) Error() string { return string(e) }
func (replyError) RedisError()     {}

func TestErrorsInsideScriptsAreReadInRedis6sWording(t *testing.T) {
	const wrapper = "ERR Error running script (call to f_0a1b): @user_script:9: @user_script: 9: "
	for text, passes := range map[string]bool{
		"-READONLY You can't write against a read only replica.":   true,
		"-OOM command not allowed when used memory > 'maxmemory'.": true,
		"-NOREPLICAS Not enough good replicas to write.":           true,
		"-MISCONF Errors writing to the AOF file":                  true,
		"WRONGTYPE Operation against a key":                        false,
		"The user executing the script can't run this command":     false,
	} {
		assert.Equal(t, passes, transient(replyError(wrapper+text)), text)
	}
}
