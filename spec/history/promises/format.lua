local with_state, kind = ...
local command = require "spec.support.command"

local MIDNIGHT <const> = 4102444800 -- of 2100-01-01, in UTC

it("opens format 1", with_state(function(state)
  for _, part in ipairs { kind, "rows" } do state:sql(command.read(("spec/history/fixtures/%s-1.sql"):format(part))) end
  assert.same({ "backup succeeded 2 nil saved\n", "sync failed 1.5 no route ",
    "sync crashed nil its host died during the run " }, state:list "task outcome duration error output")
  local result = state:run([[
    local tasks = {
      sched.cron("0 3 * * *", nothing, { name = "backup", tz = "UTC" }),
      sched.every_rate("1h", nothing, { name = "sync", retry = 5, times = 10 }),
      sched.after("1h", nothing, { name = "migrate" }),
    }
    recorded(2)
    for _, task in ipairs(tasks) do
      local info = task:info()
      print(info.state, info.runs, info.failures, info.missed, info.attempt)
    end
    sched.shutdown()
  ]], { at = MIDNIGHT + 4 * 3600 })
  assert.equal("pending\t8\t1\t2\t1\npaused\t2\t2\t0\t3\ndone\t0\t0\t0\t1\n", result.stdout)
end))

it("refuses a newer format, and leaves it as it is", with_state(function(state)
  state:run "sched.submit(nothing, { name = 'first' })"
  state:sql "UPDATE sched_history_schema SET version = 99"
  for _, result in ipairs { state:run("print 'ran'", { status = 1 }), state:sched "history" } do
    assert.same({ 1, "" }, { result.status, result.stdout })
    assert.matches("its schema is version 99.*upgrade sched", result.stderr)
  end
  assert.equal("99|1", state:sql "SELECT version, (SELECT count(*) FROM sched_runs) FROM sched_history_schema")
end))

it("makes nothing when it only reads", with_state(function(state)
  state:sql "CREATE TABLE mine (n integer)"
  local result = state:sched "history"
  assert.equal(1, result.status)
  assert.matches("it holds no history", result.stderr)
end))
