-- The real clock's path, in a process whose wall clock is a stand-in. The machine's is never set.
local SCHED <const> = os.getenv "SCHED" or "build/sched"
local BUILD <const> = SCHED:gsub("sched$", "")

-- By a relative path, since LD_PRELOAD has no way to quote a space.
local function output(source)
  local pipe <close> = assert(io.popen(([[
    cd '%s' && timeout -k 5 120 env LD_PRELOAD=support/wall_clock.so \
      ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" \
      ./sched -e 'local step = package.loadlib("support/wall_clock.so", "luaopen_wall_clock")() %s' 2>&1
  ]]):format(BUILD, source)))
  return pipe:read "a"
end

describe("when the real wall clock is set", function()
  it("calendar jobs of every scheduler follow at once, and intervals do not", function()
    assert.equal("1\tdone\tpending\n", output [[
      local function nothing() end
      local cron = sched.cron("@yearly", nothing, { times = 1 })
      local at = sched.new {}.at(sched.time() + 86400, nothing)
      local interval <close> = sched.after("1h", nothing)
      step(400 * 86400)
      cron:wait()
      at:wait()
      print(cron:info().runs, at:state(), interval:state())
    ]])
  end)

  it("a job that falls due before the news arrives waits, and can still be cancelled", function()
    assert.equal("0\t0\ttrue\n", output [[
      local function nothing() end
      local at <close> = sched.at(sched.time(), nothing, { on = "home" })
      step(-86400, true)
      sched.poll()
      print(at:info().runs, sched.stats().completed, at:info().due > sched.now() + 80000)
    ]])
  end)
end)
