-- One state, and the hosts that use it one after another.
local assert = require "luassert"
local cjson = require "cjson"
local command = require "spec.support.command"

local quote = command.quote

local State = {}
State.__index = State

-- On one line, so that the script's own line numbers hold.
local PRELUDE <const> = ([[
local SCHED, WHERE, CLIENT, CONTROL, AT = ...
if AT ~= "" then package.loadlib("./wall_clock.so", "luaopen_wall_clock")()(AT - os.time()) end
local function sh(line, stdin)
  local result = sched.exec({ "sh", "-c", line }, { stdin = stdin, env = { LD_PRELOAD = "" } })
  return (result.stdout:gsub("\n$", "")), result
end
local function sql(text) return (sh(CLIENT, text)) end
local function eventually(condition)
  local give_up = sched.now() + 60
  while not condition() do
    assert(sched.now() < give_up, "waited in vain")
    sched.sleep "5ms"
  end
end
local function stored(query, expected) eventually(function() return sql(query) == tostring(expected) end) end
local function recorded(count, outcome)
  stored(("SELECT count(*) FROM sched_runs WHERE outcome = '%s'"):format(outcome or "succeeded"), count)
end
local function logged(text) eventually(function() return io.open "stderr":read "a":find(text, 1, true) end) end
local function lock()
  os.remove "locked"
  local client = assert(io.popen(CLIENT .. " >locked", "w"))
  client:write(WHERE:find "^postgres" and "BEGIN; LOCK sched_runs;" or "BEGIN EXCLUSIVE;", "SELECT 1;\n"):flush()
  eventually(function() return sh "cat locked" ~= "" end)
  return client
end
local function signal(name) sh(("kill -%s $PPID"):format(name)) end
local function crash() signal "KILL" end
local function nothing() end
]]):gsub("\n", " ")

function State:write(name, text) command.write(self.folder.path .. "/" .. name, text) end

function State:read(name) return command.read(self.folder.path .. "/" .. name) end

function State:sql(text) return self.store.sql(self.where, text) end

--- Runs the command in the state's folder, with --state and then these shell words.
function State:sched(words, environment)
  local _, how, code = os.execute(("cd %s && exec timeout -k 5 120 env %s %s --state %s %s </dev/null >stdout 2>stderr")
    :format(quote(self.folder.path), environment or "", quote(command.SCHED), quote(self.where), words))
  return { status = how == "signal" and 128 + code or code, stdout = self:read "stdout", stderr = self:read "stderr" }
end

--- Runs a host to its end, which must be `how.status`, or 0. `how.at` sets its wall clock, `how.options` are shell
--- words, and `how.next` is the script that it gets from a reload. The script can use:
---   SCHED, WHERE, CONTROL         the command, the database, and for a server a shell command like pg_ctl
---   sh(line), sql(text)           their output
---   eventually(condition)         waits for it
---   stored(query, rows)           waits for the query to give them
---   recorded(count [, outcome])   waits for that many runs to be in the database
---   logged(text)                  waits for it to be in the log
---   lock()                        has another program lock the runs, until the result is closed
---   signal(name), crash(), nothing()
function State:run(source, how)
  how = how or {}
  if how.next then
    source = ("if sched.shared 'spec':incr 'loads' > 1 then %s return end "):format(how.next:gsub("\n", " ")) .. source
  end
  self:write("jobs.lua", PRELUDE .. source)
  local result = self:sched(table.concat({
    how.options or "", "jobs.lua", quote(command.SCHED), quote(self.where), quote(self.store.client(self.where)),
    quote(self.store.control or ""), how.at or "''",
  }, " "), how.at and 'LD_PRELOAD=./wall_clock.so ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0"')
  assert.equal(how.status or 0, result.status, result.stdout .. result.stderr)
  return result
end

--- As `run`, for a script that calls `crash`.
function State:crash(source, how)
  return self:run(source, setmetatable({ status = 128 + 9 }, { __index = how }))
end

--- What `sched history` prints.
function State:history(words)
  local result = self:sched("history " .. (words or ""), "TZ=UTC")
  assert.equal(0, result.status, result.stderr)
  return result.stdout
end

--- Its runs, the oldest first.
function State:runs(words)
  local runs = {}
  for _, run in ipairs(cjson.decode(self:history("--json --output -n 100000 " .. (words or "")))) do
    for key, value in pairs(run) do
      if value == cjson.null then run[key] = nil end
    end
    table.insert(runs, 1, run)
  end
  return runs
end

--- Those fields of each run, as one string a run.
function State:list(fields, words)
  local lines = {}
  for i, run in ipairs(self:runs(words)) do
    lines[i] = fields:gsub("%a+", function(field)
      return tostring(math.type(run[field]) and math.tointeger(run[field]) or run[field])
    end)
  end
  return lines
end

function State:__close() local _ <close> = self.folder end

---@param store Store
return function(store)
  local folder = command.temporary_folder()
  local clock = command.SCHED:gsub("sched$", "support/wall_clock.so")
  assert(os.execute(("ln -s %s %s"):format(quote(clock), quote(folder.path))))
  return setmetatable({ store = store, where = store.fresh(), folder = folder }, State)
end
