package zktest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/zktest/internal/launch"
)

// logbackConfig quietens Apache's distribution, which would log every packet.
const logbackConfig = `<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender">
<encoder><pattern>%d %level %logger{0} - %msg%n</pattern></encoder>
</appender>
<root level="WARN"><appender-ref ref="out"/></root>
</configuration>
`

// newSpec describes a server whose zoo.cfg has the given addresses.
func newSpec(c *launch.Config, port int, addresses []string) launch.Spec {
	lines := slices.Concat([]string{
		"dataDir=./data",
		"maxClientCnxns=0",
		fmt.Sprint("tickTime=", c.Tick.Milliseconds()),
		fmt.Sprint("maxSessionTimeout=", max(time.Minute, 20*c.Tick).Milliseconds()),
		// The usual 10 and 5 ticks, but never so short that a busy machine
		// looks like a fault.
		fmt.Sprint("initLimit=", max(10, int(6*time.Second/c.Tick))),
		fmt.Sprint("syncLimit=", max(5, int(2*time.Second/c.Tick))),
	}, addresses, c.Lines)

	args := []string{
		"-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true",
		"-Dlogback.configurationFile=logback.xml",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-Dzookeeper.jmx.log4j.disable=true",
		"-Dzookeeper.admin.enableServer=false",
		"-Dzookeeper.4lw.commands.whitelist=*",
	}
	if !c.Production {
		args = append(args,
			"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms64m",
			"-Dzookeeper.forceSync=no",
			"-Dzookeeper.preAllocSize=1024",
			"-Dzookeeper.fastleader.maxNotificationInterval=1000",
		)
	}
	for _, property := range c.Properties {
		args = append(args, "-D"+property)
	}

	spec := launch.Spec{
		Port: port,
		Args: append(args, "org.apache.zookeeper.server.quorum.QuorumPeerMain", "./zoo.cfg"),
		Files: map[string][]byte{
			"zoo.cfg":     []byte(strings.Join(lines, "\n") + "\n"),
			"logback.xml": []byte(logbackConfig),
		},
	}
	if len(c.Sequences) > 0 {
		spec.Files["data/version-2/snapshot.0"] = snapshot(c.Sequences)
	}
	return spec
}
