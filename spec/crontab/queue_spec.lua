local command = require "spec.support.command"
local crontabs = require "spec.crontab.host"
local hosts = require "spec.status.host"
local stores = require "spec.durable.stores"

local folder_with, start = crontabs.folder_with, crontabs.start

local function listed(folder, state)
  return command.raw { "queue", folder.path .. "/jobs.db", "list", state }.stdout
end

describe("sched crontab --queue", function()
  it("removes the entries that have left its file, and no other job", function()
    local folder <close> = folder_with "@yearly : kept\n@yearly : removed\n"
    command.write(folder.path .. "/other", "@yearly : other")
    start(folder, "other --queue jobs.db"):stop()
    local host <close> = start(folder, "--queue jobs.db")
    local kept = listed(folder, "pending"):match "\n(%d+) [^\n]*kept"

    folder.write "@yearly : kept\n61 * * * * bad\n"
    assert.equal(1, host:sched "reload".status)
    assert.matches("removed", listed(folder, "pending"))

    folder.write "@yearly : new\n@yearly : kept\n"
    assert.equal(0, host:sched "reload".status)
    local pending = listed(folder, "pending")
    assert.same({ kept, "other", "new" },
      { pending:match "\n(%d+) [^\n]*kept", pending:match "other", pending:match "new", pending:match "removed" })
  end)

  it("keeps two files of one name apart, and an entry that both have until neither does", function()
    local a <close> = folder_with "@yearly : first\n@yearly : both\n"
    local b <close> = folder_with "@yearly : second\n@yearly : both\n"
    local queue = ("--queue %s/jobs.db"):format(a.path)
    local function load(folder, text)
      if text then folder.write(text) end
      start(folder, queue):stop()
      local pending = listed(a, "pending")
      return { pending:match "first", pending:match "second", pending:match "(%d+) [^\n]*both" }
    end
    local both = load(a)[3]
    assert.same({ "first", "second", both }, load(b))
    assert.same({ "first", "second", both }, load(b, "@yearly : second"))
    assert.same({ nil, "second" }, load(a, ""))
  end)

  it("keeps an entry's last ten failures", function()
    local NAME <const> = "@yearly echo >>runs; exit $(wc -l <runs)"
    local folder <close> = folder_with(NAME)
    local host <close> = start(folder, "--queue jobs.db")
    for run = 1, 12 do
      host:sched("trigger", NAME)
      hosts.eventually(function() return listed(folder, "dead"):find(("status %d\n"):format(run)) end)
    end
    local dead = listed(folder, "dead")
    assert.equal(10, select(2, dead:gsub("status %d+\n", "")))
    assert.matches("status 3\n", dead)
  end)

  it("has two hosts run each entry once between them, through a SIGKILL of either #slow", function()
    local ENTRY <const> = "* * * * * * * echo >>runs\n"
    local folder <close> = folder_with(ENTRY:rep(2))
    local began = os.time()
    local pair = { start(folder, "--queue jobs.db"), start(folder, "--queue jobs.db") }
    finally(function() for _, host in ipairs(pair) do local _ <close> = host end end)

    local function await_both_entries()
      local goal = #folder.read "runs" + 2
      hosts.eventually(function() return #folder.read "runs" >= goal end)
    end
    for victim = 1, 2 do
      await_both_entries()
      -- A host that dies in a run holds its claim for the whole lease, so it is caught between runs.
      hosts.eventually(function()
        pair[victim]:signal "STOP"
        return not listed(folder, "running"):find "echo" or not pair[victim]:signal "CONT"
      end)
      pair[victim]:signal "KILL"
      pair[victim]:wait()
      await_both_entries()
      if victim == 1 then pair[1] = start(folder, "--queue jobs.db") end
    end
    pair[1]:stop()
    -- Each wait was for two runs, so one that was doubled would have brought this about too soon.
    assert.is_true(#folder.read "runs" <= 2 * (os.time() - began))
  end)

  it("does not start a run again after a SIGKILL of its host, unless it is told to", function()
    local NAME <const> = "@yearly echo >>began; cat gate; echo >>ended"
    local folder <close> = folder_with(NAME)
    local database = folder.path .. "/jobs.db"
    local function open_gate() assert(io.open(folder.path .. "/gate", "w")):close() end
    assert(os.execute("mkfifo " .. command.quote(folder.path .. "/gate")))
    local victim <close> = start(folder, "--queue jobs.db")
    victim:sched("trigger", NAME)
    folder.await("began", "\n")
    victim:signal "KILL"
    victim:wait()
    open_gate()
    folder.await("ended", "\n")

    local store <close> = stores.sqlite()
    store.sql(database, "UPDATE sched_jobs SET lease = 0; UPDATE sched_locks SET lease = 0") -- 30 s on
    local survivor <close> = start(folder, "--queue jobs.db")
    local id = hosts.eventually(function() return listed(folder, "dead"):match "\n(%d+) [^\n]*host was lost" end)
    assert.matches("host was lost", folder.await(survivor.log_name, "error"))
    assert.matches("@yearly", listed(folder, "pending"))
    assert.equal("\n", folder.read "began")

    assert.equal(0, command.raw { "queue", database, "retry", id }.status)
    open_gate()
    assert.equal("\n\n", folder.await("ended", "\n\n"))
  end)
end)
