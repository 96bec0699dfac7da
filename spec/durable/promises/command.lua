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
