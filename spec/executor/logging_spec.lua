local command = require "spec.support.command"
local support = require "spec.executor.support"

local error_of = support.error_of

local function log_of(source)
  return command.run('sched = require "sched" ' .. source .. " sched.run()", { lua = true }).stderr
end

describe("the module's log", function()
  it("gives a job's error with the task's name and a traceback", function()
    for _, on in ipairs { "worker", "home" } do
      local log = log_of(([[
        local function fetch() error "no route" end
        sched.submit(function() fetch() end, { name = "health", on = %q })
      ]]):format(on))
      assert.matches('^sched: error: task "health" failed: [%w.]*jobs.lua:1: no route\n', log)
      assert.matches("stack traceback:.*jobs.lua:1: in [%a ]*'fetch'.*jobs.lua:2:", log)
      assert.equal(1, support.count(log, "no route"))
    end
  end)

  it("names a nameless task by its file and line", function()
    assert.matches('task "jobs.lua:2" failed', log_of "\nsched.submit(function() error() end)")
  end)

  it("describes an error that is not a string", function()
    local log = log_of [[
      local function raise(value) sched.submit(function() error(value) end) end
      raise { code = 404, path = "/a b" }
      raise(setmetatable({}, { __tostring = function() return "in its own words" end }))
      raise(setmetatable({}, { __tostring = error }))
    ]]
    assert.matches('failed: { code=404 path="/a b" }', log, 1, true)
    assert.matches("failed: in its own words", log, 1, true)
    assert.matches("failed: (an error value that is a table)", log, 1, true)
  end)

  it("keeps control characters as text, and one entry from looking like two", function()
    local log = log_of [[
      local odd = "a\27[2J\r\0\127\nsched: info: b"
      sched.submit(function()
        sched.log("info", odd, { [odd] = odd })
        error(odd)
      end, { name = odd .. '"' })
    ]]
    assert.not_matches("[%z\1-\8\11-\31\127]", log)
    assert.matches([[task "a\x1b[2J\x0d\x00\x7f\nsched: info: b\"" failed]], log, 1, true)
    assert.equal(2, support.count("\n" .. log, "\n%S"))
  end)

  it("takes a line from sched.log, with its level, task and sorted fields", function()
    assert.equal([[
sched: warning: 100%s café
sched: info: task "mail" says: sent empty="" n=2 to="a \"b\""
]], log_of [[
      sched.log("warning", "100%s café")
      sched.submit(function()
        sched.log("info", "sent", { to = 'a "b"', n = 2, empty = "" })
      end, { name = "mail" })
    ]])
  end)

  it("refuses a bad call to sched.log", function()
    local log = support.virtual().log
    finally(support.clean_up)
    assert.matches('the level must be "debug", "info", ', error_of(log, "hello"))
    assert.matches("the message is missing", error_of(log, "info"))
    assert.matches("the fields must be a table", error_of(log, "info", "hello", 1))
  end)
end)
