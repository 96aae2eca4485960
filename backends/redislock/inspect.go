package redislock

// Redis can lose a lock's key before it expires: in a restart, in a failover, or by
// eviction. The script that takes a lock therefore inspects the server first, in the
// same atomic step, and grants nothing while a lost lock could still be held.
//
// An epoch is a stretch of a server's life in which it has lost nothing. Its name is
// "<replication id>:<keys evicted>". The replication id changes with every restart and
// every promotion, and no id returns. A store tells the script which epochs it knows and
// how long each must still wait, so the script has to work out an epoch's age only once.

// The reasons that inspect gives for a delay. The last is followed by the policy.
const (
	causeRestarted = "restarted"
	causePromoted  = "promoted"
	causeEvicted   = "evicted"
	causeNoInfo    = "no-info"
	causeEvicts    = "evicts "
)

// epochKey records when the epoch was first seen, where the server cannot say when it began.
const epochKey = "docent:epoch"

// infoFuncs read INFO, which is empty for a user who may not call it.
const infoFuncs = `
local function info(section)
	local text = redis.pcall('INFO', section)
	return type(text) == 'string' and text or ''
end

local function field(text, name)
	local _, last = text:find('\n' .. name .. ':', 1, true)
	return last and text:match('^[^\r]*', last + 1)
end

-- Redis 6 lets scripts write in spite of min-replicas-to-write. But that setting is what
-- keeps a primary that has been replaced from granting and renewing locks.
local function refuseWithoutReplicas(replication)
	if field(replication, 'min_slaves_good_slaves') == '0' and field(replication, 'role') == 'master' then
		return redis.error_reply('NOREPLICAS Not enough good replicas to write.')
	end
end
`

// inspectFuncs defines inspect(replication, known, thorough, wait), where replication is
// that section of INFO and known is a list of "<epoch>=<milliseconds left> ". It returns
// whether the server has or is a replica.
//
// Unless the epoch is known to have no time left, it also returns the epoch, the
// milliseconds until that is wait old, and the cause of the delay if the epoch is new.
// In an epoch with no time left it looks for eviction only if thorough is set.
const inspectFuncs = infoFuncs + `
-- Returns the key that records the epoch, having set its field if that was missing. The
-- more locks share the key, the fewer have to wait. So it is the key of the whole server,
-- or of the shortest prefix that the user's ACL allows, or else of this lock alone.
local function epochKey(kind, value)
	if field(info('cluster'), 'cluster_enabled') == '1' then
		-- A script may use any slot of its own node. Everyone finds the same first such tag.
		for tag = 0, 999 do
			local key = '{' .. tag .. '}` + epochKey + `'
			if type(redis.pcall('HSETNX', key, kind, value)) == 'number' then return key end
		end
	else
		-- The prefixes are the empty one, and each that ends in punctuation.
		for stop in (':' .. lock):gmatch('%p()') do
			local key = lock:sub(1, stop - 2) .. '` + epochKey + `'
			if type(redis.pcall('HSETNX', key, kind, value)) == 'number' then return key end
		end
	end
	redis.call('HSETNX', KEYS[5], kind, value)
	return KEYS[5]
end

-- Users with and without the right to INFO name one epoch differently. Each kind has a
-- field to itself, or they would keep starting each other's wait again.
local function firstSeen(kind, epoch, now)
	local value = epoch .. ' ' .. now
	local key = epochKey(kind, value)
	if key ~= '` + epochKey + `' then redis.call('PEXPIRE', key, 90 * 24 * 3600 * 1000) end
	local recorded, since = redis.call('HGET', key, kind):match('^(%S+) (%d+)$')
	if recorded == epoch then return tonumber(since) end
	redis.call('HSET', key, kind, value)
	return now
end

local function inspect(replication, known, thorough, wait)
	-- The backlog outlasts the link to a replica, which may be promoted in the meantime.
	local replicated = field(replication, 'role') == 'slave'
		or field(replication, 'repl_backlog_active') == '1'
		or (field(replication, 'connected_slaves') or '0') ~= '0'
	-- Without INFO, an address in the server's memory tells one process from the next.
	local identity = field(replication, 'master_replid') or field(info('server'), 'run_id')
		or redis.sha1hex(tostring(redis.call))
	identity = identity:sub(1, 16) .. ':'
	if not thorough and known:find(identity .. '%d+=0 ') then return replicated end

	local memory = info('memory')
	local policy = field(memory, 'maxmemory_policy') or 'noeviction'
	if policy ~= 'noeviction' and field(memory, 'maxmemory') ~= '0' then
		return replicated, identity, 0, '` + causeEvicts + `' .. policy
	end
	local evicted = field(info('stats'), 'evicted_keys') or '0'
	local epoch = identity .. evicted
	local remaining = tonumber(known:match(epoch .. '=(%d+) '))
	if remaining == 0 then return replicated end
	if remaining or wait == 0 then return replicated, epoch, remaining or 0, '' end

	local time = redis.call('TIME')
	local now = time[1] * 1000 + math.floor(time[2] / 1000)
	local uptime = field(info('server'), 'uptime_in_seconds')
	local cause, began
	if not uptime then
		cause, began = '` + causeNoInfo + `', firstSeen('no-info', epoch, now)
	elseif evicted ~= '0' then
		cause, began = '` + causeEvicted + `', firstSeen('info', epoch, now)
	elseif (field(replication, 'second_repl_offset') or '-1') ~= '-1' then
		cause, began = '` + causePromoted + `', firstSeen('info', epoch, now)
	else
		-- The uptime is a difference of whole seconds, so it can be up to one too long.
		cause, began = '` + causeRestarted + `', (time[1] - uptime + 1) * 1000
	end
	return replicated, epoch, math.max(began + wait - now, 0), cause
end
`
