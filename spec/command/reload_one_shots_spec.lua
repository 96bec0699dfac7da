-- What a reload does with one-shots and with the tasks that jobs schedule.
local command = require "spec.support.command"
local prints = require("spec.command.drill").prints

describe("a one-shot", function()
  it("that has finished does not run again, however many reloads follow", function()
    prints("once\ndone\n", { [[
      local task = sched.after(math.random() / 1000, function() print "once" end, { name = "t" })
      local anchor = sched.every_rate("1h", print)
      soon(function()
        task:wait()
        if S:incr "loads" < 5 then reload() else print(task:state()) anchor:cancel() end
      end)]] })
  end)

  it("that is running is not run again", function()
    local version = [[sched.submit(function() print "once" reload() await "new" end, { name = "t" })]]
    prints("once\n", { version, version .. [[soon(function() S:incr "new" end)]] })
  end)

  it("is known by its code when its line has moved, and is another when it is edited", function()
    local a, b = [[sched.submit(function() print "a" S:incr "ran" end)]] .. "\n",
      [[sched.submit(function() print "b" S:incr "ran" end)]] .. "\n"
    local next = [[sched.every_rate("1h", print) soon(function() await("ran", %d) reload() end)]]
    prints("a\nb\nc\n", { a .. next:format(1), b .. a .. next:format(2), b:gsub('"b"', '"c"') .. a })
  end)

  for change, edited in pairs {
    ["only a number"] = { "sched.submit(function() say(1.5) end)", "sched.submit(function() say(2.5) end)" },
    ["only its delay"] = { "n = 1.5 sched.after(0.001, function() say(n) end)",
      "n = 2.5 sched.after(0.002, function() say(n) end)" },
    ["the code of a callable table"] = { "sched.submit(setmetatable({}, { __call = function() say(1.5) end }))",
      "sched.submit(setmetatable({}, { __call = function() say(2.5) end }))" },
    ["the second function on its line"] = { "sched.submit(function() end) sched.submit(function() say(1.5) end)",
      "sched.submit(function() end) sched.submit(function() say(2.5) end)" },
  } do
    it("with no name runs again after an edit of " .. change, function()
      local say = [[local n local function say(what) print(what) S:incr "ran" end ]]
      prints("1.5\n2.5\n", {
        say .. edited[1] .. [[ sched.every_rate("1h", print) soon(function() await "ran" reload() end)]],
        say .. edited[2],
      })
    end)
  end

  it("is not taken for a finished one that shares its name and had another delay", function()
    prints("due\n", {
      [[local first = sched.after(0, os.clock, { name = "t" }) sched.after("1h", print, { name = "t" })
        soon(function() first:wait() reload() end)]],
      [[sched.after("1ms", function() print "due" end, { name = "t" })]],
    })
  end)

  it("is known by its own code, and not by what decorate makes of it", function()
    local setup = [[sched.configure { decorate = function(fn) return function() fn() end end }]] .. "\n"
    local a, b = [[sched.submit(function() print "a" S:incr "ran" end)]] .. "\n",
      [[sched.submit(function() print "b" end)]] .. "\n"
    prints("a\nb\n", {
      setup .. a .. [[sched.every_rate("1h", print) soon(function() await "ran" reload() end)]],
      setup .. b .. a,
    })
  end)

  it("is told from others of its name by their order", function()
    local version = [[
      local tasks = {}
      for i = 1, 3 do tasks[i] = sched.after("1h", function() print(i) end, { name = "t" }) end]]
    prints("2\n1\n3\n", {
      version .. [[ soon(function() tasks[2]:trigger() tasks[2]:wait() reload() end)]],
      version .. [[ soon(function() for i = 1, 3 do tasks[i]:trigger() tasks[i]:wait() end end)]],
    })
  end)

  it("runs at every load if the script waits for it", function()
    local version = [[local task = sched.after("1h", print, { name = "t" })
      local first, second = sched.submit(function() return 7 end), sched.submit(function() return true end)
      local seven = first:get()
      while second:state() ~= "done" do sched.sleep "1ms" end
      print(seven, second:get())]]
    local log = prints("7\ttrue\n7\ttrue\n", {
      version .. " soon(reload)", version .. " soon(function() task:cancel() end)",
    })
    assert.matches("reloaded: 1 kept", log)
  end)
end)

describe("what a job has scheduled", function()
  it("still runs, with the old code, and the log says so", function()
    local log = prints("child\n", {
      [[soon(function()
          local child = sched.after("1h", function() print "child" end, { name = "child" })
          reload()
          await "new"
          child:trigger()
        end)]],
      [[soon(function() S:incr "new" end)]],
    })
    assert.matches('warning: 1 task scheduled after loading, such as "child", will go on', log)
  end)

  it("gives way to a periodic task with its name and schedule", function()
    local declare = [[sched.every_rate("1h", print, { name = "child" })]]
    prints("true\n", {
      ([[soon(function() S:set("due", %s:info().due) reload() end)]]):format(declare),
      ([[soon(function()
          local task <close> = %s
          print(task:info().due == S:get "due")
        end)]]):format(declare),
    })
  end)
end)

describe("a one-shot that schedules itself again", function()
  local HURRY <const> = [[
    local function next_tick()
      for _, task in ipairs(sched.tasks()) do
        if task:state() == "pending" and (task:info().due or 0) > sched.now() + 60 then return task end
      end
    end
    local function hurry() next_tick():trigger() end ]]
  local NEXT <const> = {
    itself = [[sched.after("1h", tick, options)]],
    ["a closure"] = [[sched.after("1h", function() tick(n + 1) end, options)]],
    ["a time"] = [[sched.at(sched.time() + 3600, tick, options)]],
  }

  for case, how in pairs {
    ["with no name"] = {},
    ["with a name"] = { setup = [[options = { name = "t" }]] },
    ["through a closure"] = { next = "a closure" },
    ["by the wall clock"] = { next = "a time" },
    ["on a worker"] = { setup = [[options = { on = "worker" }]] },
    ["if it is decorated"] = { setup = [[sched.configure { decorate = function(f) return function() f() end end }]] },
    ["if it began after loading"] = { setup = [[sched.sleep(0)]] },
  } do
    it("is replaced by its edited version, " .. case, function()
      local version = HURRY .. ([[local options %s
        local function tick(n) if S:incr "ticks" > %%d then print %%q end n = 1 %s S:incr "ticked" end
        tick(1) ]]):format(how.setup or "", NEXT[how.next or "itself"])
      -- The command ends only if no task of the old script is left.
      local log = prints("old\nold\nnew\n", {
        version:format(1, "old")
          .. [[soon(function() hurry() await("ticked", 2) hurry() await("ticked", 3) reload() end)]],
        version:format(4, "new") .. [[soon(function() hurry() await("ticked", 5) next_tick():cancel() end)]],
      })
      assert.not_matches("error", log)
    end)
  end

  for moment, ending in pairs {
    ["between runs"] = [[sched.after("1h", tick) soon(function() task:wait() reload() end)]],
    ["before its run has scheduled the next"] = [[reload() await "loaded" sched.after("1h", tick)]],
    ["after its run has scheduled the next"] = [[sched.after("1h", tick) reload() await "loaded"]],
  } do
    it("keeps its next time and gets the new code, at a reload " .. moment, function()
      local version = [[local new = %s
        local function tick(task)
          print(new) if new then return end ]] .. ending .. [[
        end
        local first = sched.submit(tick) ]]
      prints("false\ntrue\n", {
        version:format(false),
        version:format(true) .. [[soon(function()
          S:incr "loaded"
          repeat sched.sleep "1ms" until first:info().due > sched.now() + 3000
          first:trigger()
        end)]],
      })
    end)
  end

  for whose, start in pairs {
    ["a job"] = [[sched.submit(function() return try(1) end, { on = "home" })]],
    ["a script that is reading its input"] = [[sched.sleep(0) try(1) sched.sleep(math.huge)]],
  } do
    it("finishes with the old code if it is the work of " .. whose, function()
      prints("delivered\n", {
        [[local function try(n)
            if n == 3 then reload() await "loaded" end
            if n == 5 then return print "delivered" end
            sched.after("1ms", function() try(n + 1) end, { on = "home" })
          end ]] .. start,
        [[soon(function() S:incr "loaded" end)]],
      })
    end)
  end

  for case, how in pairs {
    ["at once, from its first run"] = { reload_in = 1, wait = [[sched.after("1ms", try, options):get()]] },
    ["through sched.all"] = { reload_in = 3, wait = [[sched.all({ sched.after("1ms", try, options) })[1]:get()]] },
  } do
    it("finishes with the old code if it waits for its next run " .. case, function()
      local version = ([[local tries, options = 0, { on = "home" }
        local function try()
          tries = tries + 1
          if tries == %d then reload() await "loaded" end
          if tries == 5 then return print "delivered" end
          %s
        end
        sched.submit(try, options) ]]):format(how.reload_in, how.wait)
      local log = prints("delivered\n", { version, version .. [[soon(function() S:incr "loaded" end)]] })
      assert.not_matches("error", log)
    end)
  end

  it("is not remembered as finished by --state", function()
    local folder <close> = command.temporary_folder()
    for _ = 1, 2 do
      prints("tick\ntick\n", { [[local ticks = 0
        local function tick()
          print "tick"
          ticks = ticks + 1
          if ticks == 2 then sched.shutdown() else sched.after("1ms", tick, { name = "t" }) end
        end
        sched.after("1ms", tick, { name = "t" })]] }, { options = ("--state %s/state.db"):format(folder.path) })
    end
  end)
end)
