-- Runs example.lua on the virtual clock, cut off from the world, and fails if it or a job raises.
local sched = require "sched"

local ENOUGH_RUNS <const> = 40

sched.configure { clock = "virtual" }

-- Stand-ins. Options still go through the real calls, which check them.

local real_queue, real_open = sched.queue, io.open

local function succeed() return true end

local function in_this_folder(path)
  return "example-" .. path:gsub("%W", "_")
end

local function running_true(real)
  return function(argv, options)
    if options and options.cwd then options.cwd = "." end
    return real({ "true", table.unpack(argv, 2) }, options)
  end
end
sched.exec, sched.command = running_true(sched.exec), running_true(sched.command)

-- The URL is the last thing that the real call checks, so with a bad one it sends nothing.
local real_http = sched.http
function sched.http(request)
  local unsent = {}
  for field, value in pairs(type(request) == "table" and request or {}) do unsent[field] = value end
  unsent.url = ""
  local _, why = pcall(real_http, unsent)
  assert(why:find 'the URL "" is bad', why)
  return { ok = true, status = 200, headers = {}, body = "", url = request.url or request, seconds = 0 }
end

function sched.queue(where, options) return real_queue(in_this_folder(where), options) end

local function open(path, mode)
  real_open(in_this_folder(path), "a"):close()
  return real_open(in_this_folder(path), mode)
end

local function overriding(library, fields) return setmetatable(fields, { __index = library }) end

local function another_module(name)
  assert(name == "sched.socket" or not name:find "^sched", name)
  return setmetatable({}, { __index = function() return succeed end })
end

-- What the manual leaves to the reader is a function, unless it is listed here.
local environment = setmetatable({
  report = "some text",
  arg = { "first", "second" },
  os = overriding(os, { execute = succeed, remove = succeed, rename = succeed }),
  io = overriding(io, { open = open, popen = function(line, mode) return open(line, mode) end }),
  require = function(name) return name == "sched" and sched or another_module(name) end,
}, { __index = function(_, name) return _G[name] or succeed end })

-- Ends an example that would go on for ever, once each of its tasks has had a run.
local function supervise(delay)
  sched.after(delay, function(own)
    local tasks = sched.tasks()
    if #tasks == 1 or sched.state() ~= "running" then return end
    if sched.stats().completed < ENOUGH_RUNS then return supervise(2 * delay) end
    for _, task in ipairs(tasks) do
      if task ~= own and task:info().runs == 0 then task:trigger() end
    end
    sched.sleep(delay)
    sched.shutdown_now()
  end)
end

supervise(0.001)
assert(loadfile("example.lua", "t", environment))()
sched.run()
assert(sched.stats().failed == 0, "a job failed")
