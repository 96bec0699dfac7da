-- A host in a process of its own, with its control socket and its HTTP server.
local cjson = require "cjson"
local command = require "spec.support.command"
local socket = require "socket"

local Host = {}
Host.__index = Host

local HANG_GUARD <const> = 100

local SCHED, quote, temporary_folder = command.SCHED, command.quote, command.temporary_folder

local function output_of(shell)
  local pipe <close> = assert(io.popen(shell))
  return (pipe:read "a":gsub("\n$", ""))
end

-- `say` is heard by Host:hear. `block` holds its thread in a C call until Host:unblock.
local PRELUDE <const> = [[
  function say(line) io.stdout:write(line, "\n") io.stdout:flush() end
  function block() assert(io.open "gate"):close() end
]]

--- Returns the first true value of `probe`.
local function eventually(probe)
  local deadline = os.time() + HANG_GUARD
  repeat
    local value = probe()
    if value then return value end
    socket.sleep(0.005)
  until os.time() > deadline
  error("it never happened", 2)
end

local function exists(path) return os.execute("test -e " .. quote(path)) == true end

--- Starts a shell command that cannot outlive a hung test. Returns its output and its process id.
local function spawn(line)
  local pipe = assert(io.popen(("exec timeout -s KILL %d sh -c %s"):format(2 * HANG_GUARD, quote("echo $$; " .. line))))
  return pipe, assert(tonumber(pipe:read "l"))
end

--- Runs `source`, and returns once it has been through the script or has said "ready" itself.
local function start(source, options)
  options = options or {}
  local host = setmetatable({ folder = temporary_folder() }, Host)
  host.socket = host.folder.path .. "/control"
  host:write(source)
  local arguments = ("--control %s --listen %s %s -e %s jobs.lua")
    :format(quote(host.socket), quote(options.listen or "0"), options.words or "", quote(PRELUDE))
  host.output, host.pid = spawn(("cd %s && mkfifo gate && exec env %s %s %s 2>log")
    :format(quote(host.folder.path), options.environment or "", quote(SCHED), arguments))
  host:hear "ready"
  host.url = eventually(function() return host:log():match 'the status page is at (http://[^%s"]+/)' end)
  host.address, host.port = host.url:match "^http://%[?(.-)%]?:(%d+)/$"
  return host
end

function Host:write(source) command.write(self.folder.path .. "/jobs.lua", source .. "\nsay 'ready'") end

function Host:log() return command.read(self.folder.path .. "/log") end

function Host:hear(expected)
  local line = self.output:read "l"
  if line ~= expected then error(("the host said %s, not %s\n%s"):format(line, expected, self:log()), 2) end
end

function Host:unblock()
  self.gate = self.gate or assert(io.open(self.folder.path .. "/gate", "r+"))
end

function Host:signal(name)
  return os.execute(("kill -%s %d 2>/dev/null"):format(name, self.pid))
end

--- Waits for the process to end.
function Host:wait()
  self.output:read "a"
  self.output:close()
  self.output = nil
end

--- Runs `sched VERB ...` against it.
function Host:sched(verb, ...)
  return command.raw { verb, "--control", self.socket, ... }
end

function Host:request(method, target, host_header)
  local connection = assert(socket.connect(self.address, self.port))
  connection:settimeout(HANG_GUARD)
  assert(connection:send(("%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n")
    :format(method, target, host_header or "localhost")))
  local status, head, body = assert(connection:receive "*a"):match "^HTTP/1.1 (%d+).-\r\n(.-\r\n)\r\n(.*)"
  connection:close()
  local headers = {}
  for name, value in head:gmatch "(.-): (.-)\r\n" do headers[name:lower()] = value end
  return { status = tonumber(status), headers = headers, body = body }
end

function Host:get(target)
  local response = self:request("GET", target)
  assert(response.status == 200, response.body)
  return response.body
end

local function without_nulls(value)
  if type(value) ~= "table" then return value end
  for key, item in pairs(value) do
    if item == cjson.null then value[key] = nil else without_nulls(item) end
  end
  return value
end

function Host:status(query)
  return without_nulls(cjson.decode(self:get("/tasks?" .. (query or ""))))
end

--- What the page gets from /api/, once any database has answered.
function Host:api(target)
  return eventually(function()
    local response = self:request("GET", "/api/" .. target)
    return response.status ~= 202 and without_nulls(cjson.decode(response.body))
  end)
end

--- The status, once `condition` holds of it.
function Host:await(condition)
  return eventually(function()
    local status = self:status()
    return condition(status) and status
  end)
end

function Host:task(name)
  for _, task in ipairs(self:status().tasks) do
    if task.name == name then return task end
  end
end

--- Each sample, by its name with any labels.
function Host:metrics()
  local samples = {}
  for name, value in self:get "/metrics":gmatch "\n(sched_[^\n]*) (%S+)" do samples[name] = tonumber(value) end
  return samples
end

--- An orderly end lets the sanitizers look for leaks. ThreadSanitizer can sit on one signal.
local function terminate(host)
  local signalled = 0
  eventually(function()
    if os.time() > signalled + 1 then
      host:signal "TERM"
      signalled = os.time()
    end
    return not host:signal "0"
  end)
  return host:wait()
end

function Host:__close()
  local _ <close> = self.folder
  self:unblock()
  if self.output then terminate(self) end
  self.gate:close()
end

return {
  start = start, spawn = spawn, terminate = terminate, eventually = eventually, exists = exists, output_of = output_of,
}
