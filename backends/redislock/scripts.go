package redislock

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	tokenKey      = "docent:token"
	channelPrefix = "docent:"
)

// keysOf returns the KEYS of every script:
//
//  1. the lock. Its value is "<contender>:<attempt>", where attempt 0 is an offer
//     that the first in line has yet to take up;
//  2. the line, a sorted set of contenders by ticket;
//  3. a hash of the times until which those in line count as alive;
//  4. a mark that the contender has left, which stops its requests still in transit;
//  5. the lock's own record of the epoch, for when it cannot share one;
//  6. the backup of the hold; see backupFuncs;
//  7. the counter, if there is fencing.
func (s *Store) keysOf(name, id string) []string {
	prefix := s.keyPrefix(name)
	keys := append(make([]string, 0, 7), name, prefix+"line", prefix+"alive", prefix+"left:"+id, prefix+"epoch", prefix+"backup")
	if s.fencing && !s.sharded.Load() {
		keys = append(keys, tokenKey)
	}
	return keys
}

// keyPrefix returns the start of the keys beside a lock.
func (s *Store) keyPrefix(name string) string {
	if s.sharded.Load() && !hasHashTag(name) {
		return "{" + name + "}:docent-"
	}
	return name + ":docent-"
}

func hasHashTag(name string) bool {
	_, tag, _ := strings.Cut(name, "{")
	return strings.Index(tag, "}") > 0
}

func (s *Store) checkName(name string) error {
	switch {
	case name == tokenKey:
		return errors.New("the name is that of the token counter")
	case strings.HasSuffix(name, epochKey):
		return errors.New("a name that ends in " + epochKey + " is reserved")
	case s.sharded.Load() && !hasHashTag(name) && strings.Contains(name, "}"):
		return errors.New("on a cluster or ring, a name may have a } only if it has a hash tag")
	}
	return nil
}

// ARGV[1] is always the contender, "<store>.<serial>".
const (
	header = `
local lock, line, alive, left, backup, id = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[6], ARGV[1]
`

	// A user who may not call INFO cannot see the eviction policy. Its holds therefore have
	// a backup, "<contender> <time of expiry>". That key itself has no expiry, which keeps
	// it from the volatile policies, the default of most managed services.
	backupFuncs = `
local function backUp(ttl)
	local time = redis.call('TIME')
	redis.call('SET', backup, id .. ' ' .. (time[1] * 1000 + math.ceil(time[2] / 1000) + ttl))
end

local function readBackup()
	return (redis.call('GET', backup) or ''):match('^(%S+) (%d+)$')
end
`

	// A contender's requests can overtake each other after a timeout. The attempt
	// number keeps an old one from undoing the work of a newer.
	attemptOf = `
local function attemptOf(value)
	return value and value:sub(1, #id + 1) == id .. ':' and tonumber(value:sub(#id + 2))
end
`

	lineFuncs = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function join(ticket, patience)
	-- A full server refuses a script whose first write could take memory. This write cannot,
	-- and so lets those who are in line already keep their places.
	if redis.call('HGET', alive, id) then redis.call('HDEL', alive, id) end
	redis.call('ZADD', line, ticket, id)
	redis.call('HSET', alive, id, now + patience)
	if redis.call('PTTL', line) < tonumber(patience) then
		redis.call('PEXPIRE', line, 2 * patience)
		redis.call('PEXPIRE', alive, 2 * patience)
	end
end

local function drop(who)
	redis.call('ZREM', line, who)
	redis.call('HDEL', alive, who)
end

-- Reserves the free lock for the first in line, if that is someone else, for as
-- long as it counts as alive. However many have died, they run out together.
local function offer()
	while true do
		local first = redis.call('ZRANGE', line, 0, 0)[1]
		if not first or first == id then return false end
		local life = (redis.call('HGET', alive, first) or 0) - now
		if life > 0 then
			redis.call('SET', lock, first .. ':0', 'PX', life)
			-- Without the right to publish, the waiter finds out when it next asks.
			redis.pcall('PUBLISH', '` + channelPrefix + `' .. first:match('^[^.]*'), first)
			return true
		end
		drop(first)
	end
end
`
)

// The tickets that are not places in line.
const (
	noTicket  = -1 // do not wait
	newTicket = 0  // the server's clock decides
)

// take(id, attempt, ttl, ticket, patience, known, thorough, wait) passes the last three
// to inspect. If it grants the lock in a known epoch, it returns the token. Otherwise it
// returns the token or -1, the time the lock has left, the contender's ticket, and the
// epoch, delay and cause that inspect gave. A lock that only the delay keeps from the
// contender is reported as a key that does not exist.
var take = redis.NewScript(header + inspectFuncs + backupFuncs + `
local replication = info('replication')
local refusal = refuseWithoutReplicas(replication)
if refusal then return refusal end

local ticket = tonumber(ARGV[4])
local replicated, epoch, delay, cause = inspect(replication, ARGV[6], ARGV[7] == '1', tonumber(ARGV[8]))
local delayed = epoch and delay > 0
local function reply(token, expiresIn) return {token, expiresIn, ticket, epoch, delay, cause} end
if epoch and cause:find('^` + causeEvicts + `') then return reply(-1, -1) end

if delayed or redis.call('EXISTS', lock, line, left, backup) > 0 then
	` + attemptOf + lineFuncs + `
	local holder = redis.call('GET', lock)
	local mine = attemptOf(holder)
	if redis.call('EXISTS', left) > 0 or (mine and mine > tonumber(ARGV[2])) then
		return reply(-1, -1)
	end
	local owner, expiry = readBackup()
	local backedUp = owner and owner ~= id and tonumber(expiry) > now
	if delayed or backedUp or not mine then
		if ticket == 0 then -- it has one already if the reply that said so was lost
			ticket = tonumber(redis.call('ZSCORE', line, id)) or time[1] * 1000000 + time[2]
		end
		if ticket > 0 then join(ticket, ARGV[5]) end
		-- An offer is no hold, so it is the delay that keeps everyone waiting.
		if delayed and (mine or not holder or holder:sub(-2) == ':0') then return reply(-1, -2) end
		if backedUp then return reply(-1, expiry - now) end
		if holder or offer() then return reply(-1, redis.call('PTTL', lock)) end
	end
	drop(id)
	if owner then redis.call('DEL', backup) end
end

local token = 0
if KEYS[7] and not replicated then
	local time = redis.call('TIME')
	local clock = time[1] .. ('00000' .. time[2]):sub(-6)
	local last = tonumber(redis.call('GETSET', KEYS[7], clock)) or 0
	token = tonumber(clock)
	if token <= last then
		token = last + 1
		redis.call('SET', KEYS[7], token)
	end
end
redis.call('SET', lock, id .. ':' .. ARGV[2], 'PX', ARGV[3])
if replication == '' then backUp(ARGV[3]) end
return epoch and reply(token, 0) or token
`)

// giveBack(id, attempt, ticket, patience) returns a vote that made no majority,
// and puts the contender back in line.
var giveBack = redis.NewScript(header + lineFuncs + `
if redis.call('GET', lock) == id .. ':' .. ARGV[2] then
	redis.call('DEL', lock, backup)
	join(ARGV[3], ARGV[4])
	offer()
end
return 0
`)

// The replies of renew.
const (
	notOurs  = 0
	extended = 1
	adopted  = 2 // was free, and is ours now
)

// renew(id, attempt, ttl, adopt) extends the lock. With adopt it also takes a free
// one, so that a holder with a bare majority comes to hold every server.
var renew = redis.NewScript(header + attemptOf + infoFuncs + backupFuncs + `
local holder = redis.call('GET', lock)
local mine = attemptOf(holder)
if not mine and (holder or ARGV[4] == '0' or redis.call('EXISTS', left) > 0) then
	return 0
end
local replication = info('replication')
local refusal = refuseWithoutReplicas(replication)
if refusal then return refusal end

-- A full server refuses SET, but not PEXPIRE, nor anything that follows it in a script.
if mine then redis.call('PEXPIRE', lock, ARGV[3]) end
if mine ~= tonumber(ARGV[2]) then redis.call('SET', lock, id .. ':' .. ARGV[2], 'PX', ARGV[3]) end
if replication == '' then backUp(ARGV[3]) end
return mine and mine > 0 and 1 or 2
`)

// leave(id[, mark]) frees the lock if it is the contender's, gives up its place,
// and bars its late requests for mark milliseconds. It returns 1 if it freed the lock.
var leave = redis.NewScript(header + attemptOf + `
local holder = redis.call('GET', lock)
local freed = 0
if attemptOf(holder) then
	freed, holder = redis.call('DEL', lock), false
end
if redis.call('EXISTS', line, backup) > 0 then
	` + lineFuncs + backupFuncs + `
	if readBackup() == id then redis.call('DEL', backup) end
	drop(id)
	if not holder then offer() end
end
if ARGV[2] then
	redis.call('DEL', left) -- After this, even a full server takes the SET.
	redis.call('SET', left, '', 'PX', ARGV[2])
end
return freed
`)
