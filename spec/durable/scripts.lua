-- Specs whose body is a script that is given a fresh database.
local script = require "spec.support.script"

-- On one line, so that the script's own line numbers hold.
local PRELUDE <const> = ([[
local WHERE, CLIENT, CONTROL = ...
local function sql(text)
  local result = sh(CLIENT, { stdin = text })
  assert(result.ok, result.stderr)
  return (result.stdout:gsub("\n$", ""))
end
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return assert(a == b and math.type(a) == math.type(b), ("%s is not %s"):format(a, b))
  end
  for key in pairs(a) do same(a[key], b[key]) end
  for key in pairs(b) do assert(a[key] ~= nil, ("%s is missing"):format(key)) end
end
local function counts(queue)
  local stats = queue:stats()
  return ("%d %d %d"):format(stats.pending, stats.running, stats.dead)
end
local function settles(queue, expected) eventually(function() return counts(queue) == expected end) end
local function finish(queue, expected) settles(queue, expected); sched.shutdown(); sched.run() end
local function host(source)
  return sched.exec({ arg[-1], "-", WHERE }, { stdin = "local WHERE = ... " .. source, timeout = 60 })
end
local function locked(body)
  local lock = WHERE:find "^postgres" and "BEGIN; LOCK sched_jobs;" or "BEGIN EXCLUSIVE;"
  local client = assert(io.popen(CLIENT .. " >locked", "w"))
  client:write(lock, "SELECT 1;\n"):flush()
  eventually(function() return (read "locked" or "") ~= "" end)
  local function unlock() assert(io.type(client) ~= "file" or client:close()) end
  body(unlock)
  unlock()
  os.remove "locked"
end
]]):gsub("\n", " ")

--- Beside what spec/support/script.lua gives it, the script can use:
---   WHERE, CONTROL            the database, and for a server a shell command like pg_ctl
---   sql(text)                 runs it in another program, and returns the rows
---   same(a, b)                equal in depth, and in the kind of each number
---   counts(queue)             "pending running dead"
---   settles(queue, counts)    waits for those; finish(queue, counts) then shuts down
---   host(source)              runs another process, which has WHERE too, and returns sched.exec's result
---   locked(body)              calls body(unlock) while another program has the queue locked
---@param get_store fun(): Store
return function(get_store)
  local scripts = {}

  function scripts.passes(source, how)
    local store = get_store()
    local where = store.fresh()
    how = setmetatable({ args = { where, store.client(where), store.control } }, { __index = how })
    return script.passes(PRELUDE .. source, how)
  end

  function scripts.fresh() return get_store().fresh() end

  function scripts.holds(source, how)
    return function() scripts.passes(source, how) end
  end

  return scripts
end
