local holds = (...).holds

it("lists, retries and cancels", holds [[
  local function run(...)
    local result = sched.exec { arg[-1], "queue", WHERE, ... }
    return result.code .. " " .. result.stdout .. result.stderr
  end
  assert(run "list":find "^1 sched: cannot use", "it made a queue")
  local queue = sched.queue(WHERE)
  queue:batch(function()
    queue:at(2000000000, "remind", { cart = 7 }, { key = "42" })
    queue:every_rate("90s", "poll\27[2J")
    for _ = 1, 3 do queue:submit "print" end
  end)
  sql "UPDATE sched_jobs SET state = 3, attempts = 8, error = 'out of paper' WHERE handler = 'print'"
  local listing = run "list"
  assert(listing:find '\n1 +pending +remind +42 +once +2033%-05%-18T03:33:20Z +0 +{"cart":7}\n', listing)
  assert(listing:find "poll\\x1b%[2J +every 1m30s" and listing:find "\n3 +dead +print .* 8 +out of paper\n", listing)
  assert(run("LIST", "Dead", "-n", "1"):find "^0 ID[^\n]*\n3 [^\n]*\nThere are more dead jobs")
  same(run("retry", "3", "1"), "1 Retrying the job with id 3\nsched: there is no dead job with id 1\n")
  same(run("retry", "--all"), "0 Retrying 2 jobs\n")
  same(run("cancel", "--key", "42"), '0 Cancelled the job with key "42"\n')
  same(run "stats", "0 pending 4\nrunning 0\ndead 0\n")
  for _, words in ipairs { {}, { "purge" }, { "cancel" }, { "cancel", "--all" }, { "list", "-n", "x" } } do
    assert(run(table.unpack(words)):find "^2 sched: .*%-%-help")
  end
]])

it("submits, gets and purges, for one handler, and as JSON", holds [==[
  local decode = require "cjson".decode
  local function run(...)
    local result = sched.exec { arg[-1], "queue", WHERE, ... }
    return result.ok and result.stdout or result.code .. " " .. result.stderr
  end
  local queue = sched.queue(WHERE)
  same(run("submit", "mail", '{"to": [], "n": 1e999}', "--key", "7", "--priority", "-2",
    "--serial=s", "--at", "2000000000"), "1\n")
  same(run("submit", "mail", "--json", "--key=7", "--if-exists", "keep"), '{"id":1}\n')
  local id = run("submit", "print", "-1")
  assert(run("submit", "--after", "1h", "print") > id)
  assert(run("submit", "mail", "{to: 1}"):find "^2 sched: the data must be JSON")
  assert(run("submit", "mail", "--after", "soon"):find '^1 sched: the delay "soon"')
  same(run("get", "--key", "7", "--json"),
    '{"id":1,"state":"pending","handler":"mail","key":"7","serial":"s","priority":-2,'
    .. '"schedule":null,"due":2000000000.0,"ended":null,"attempts":0,'
    .. '"data":{"to": [], "n": 1e999},"result":null,"error":null}\n')
  same(run("get", "9"), "1 sched: there is no job with id 9\n")

  queue:every_rate("1h", "print")
  queue:handle("print", function(n) return { n } end, { keep = "1h" })
  finish(queue, "3 0 0")
  assert(run("get", id):find "\nstate +done\n.*\ndata +%-1\nresult +%[%-1%]\n$")
  sql "INSERT INTO sched_jobs (handler, state, data) VALUES ('mail', 3, '{oops'), ('print', 3, NULL)"
  local listed = decode(run("list", "--handler", "mail", "--json"))
  same({ #listed, listed[1].state, listed[1].data, listed[2].id }, { 2, "dead", "{oops", 1.0 })
  same(run("stats", "--handler", "print", "--json"), '{"dead":1,"pending":2,"running":0}\n')
  same(run("retry", "--all", "--handler", "print"), "Retrying 1 job\n")
  same(run("purge", "pending", "done", "--handler", "print"), "Removed 3 jobs\n")
  same({ run("purge", "dead", "--json"), counts(queue) }, { '{"jobs":1}\n', "2 0 0" })
]==])

it("shows a stored recurring job, and runs it when it is triggered", holds [==[
  local function ask(...)
    local result = sched.exec { arg[-1], ..., "--control", "control", select(2, ...) }
    return result.code .. " " .. result.stdout .. result.stderr
  end
  local queue = sched.queue(WHERE)
  queue:cron("0 3 1 1 *", "backup", "yearly", { tz = "Asia/Tokyo", key = "full" })
  local running = sched.submit(function()
    sched.exec({ arg[-1], "--control", "control", "-", WHERE }, { stdin = [[
      local queue = sched.queue(...)
      queue:handle("idle", print)
      queue:handle("backup", function(data)
        io.open("runs", "a"):write(data, " "):close()
        while not io.open "go" do sched.sleep "1ms" end
      end, { concurrency = 2 })]] })
  end)
  eventually(function()
    local status = ask "status"
    return status:find "idle" and status:find "\nfull +backup +0 3 1 1 %* Asia/Tokyo +in %d"
  end)
  local due = queue:get("full").due
  same(ask("trigger", "backup"), '0 triggered 1 stored job for "backup"\n')
  eventually(function() return read "runs" == "yearly " end)
  same(ask("trigger", "full"), '0 triggered 1 stored job for "full"\n')
  touch "go"
  eventually(function() return read "runs" == "yearly yearly " and queue:get("full").due == due end)
  assert(ask("trigger", "idle"):find '^1 sched: "idle" handles no recurring job')
  assert(ask("trigger", "absent"):find "^1 sched: no task is named")
  running:cancel(true)
]==])

it("writes nothing under sched check", holds [==[
  local result = sched.exec({ arg[-1], "check", "-", WHERE }, { stdin = [[
    local queue, count = sched.queue(...), 0
    queue:cron("0 3 * * *", "report", nil, { tz = "Asia/Tokyo" })
    queue:every_rate("1m", "report", nil, { key = "poll" })
    queue:every_delay("1m", "dropped")
    queue:cancel "dropped"
    queue:batch(function() queue:submit "report" end)
    queue:handle("report", function() count = count + queue:stats().dead end)]] })
  assert(result.stdout:find "report +durable jobs +when one is due +pinned +.*'count'", result.stdout .. result.stderr)
  assert(result.stdout:find "\nreport +0 3 %* %* %* +%S+T03:00:00%+09:00 Asia/Tokyo +stored", result.stdout)
  assert(result.stdout:find '\npoll +every 1m +%+1m %+2m %+3m +stored +it is a job for "report"', result.stdout)
  assert(not result.stdout:find "dropped", result.stdout)
  same(read(WHERE), nil)
  raises("sched_jobs", sql, "SELECT * FROM sched_jobs")
]==])
