local command = require "spec.support.command"
local script = require "spec.support.script"
local holds = script.holds

describe("waiting for a program", function()
  -- The program ends only once a later job has run.
  local function lets_others_run(call)
    return holds([[
      sched.configure { workers = 1 }
      local function wait() return sh("echo $$ >pid; until [ -e go ]; do sleep 0.01; done").ok end
      local function release() pid_in "pid"; touch "go" end
    ]] .. call)
  end

  it("gives up the worker", lets_others_run [[
    local task = sched.submit(function() return wait() and sched.worker() end)
    sched.submit(release)
    assert(sched.run() and task:get() == 1)
  ]])

  it("lends the worker where the job cannot yield", lets_others_run [[
    local task = sched.submit(function() return coroutine.wrap(wait)() end, { on = "worker" })
    sched.submit(release, { on = "worker" })
    assert(task:get())
  ]])

  it("serves jobs at home, in the script", lets_others_run [[
    sched.submit(release, { on = "home" })
    assert(wait())
  ]])

  it("gives the script back, in a job at home", lets_others_run [[
    local task = sched.submit(wait, { on = "home" })
    release()
    assert(task:get())
  ]])

  it("lets no virtual time pass", holds [[
    local pool, seen = sched.new { clock = "virtual" }, {}
    for _ = 1, 60 do
      pool.after(1, function()
        assert(pool.exec({ "true" }).ok)
        seen[#seen + 1] = pool.now()
      end, { timeout = "1ms" })
    end
    assert(pool.exec({ "sleep", 200 }, { timeout = "10ms" }).timed_out)
    assert(pool.now() == 0 and #seen == 0)
    pool.advance(5)
    assert(#seen == 60 and seen[1] == 1 and seen[60] == 1)
  ]])

  it("starts nothing under sched check", function()
    local marker = os.tmpname()
    finally(function() os.remove(marker) end)
    local result = command.run(("sched.exec { 'rm', %q }"):format(marker), { options = "check" })
    assert.equal(0, result.status, result.stderr)
    assert(io.open(marker)):close()
  end)
end)
