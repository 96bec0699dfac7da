local scripts, kind = ...
local holds = scripts.holds

it("is created once by processes that race", holds [==[
  local hosts = {}
  for i = 1, 4 do hosts[i] = function() return host [[sched.queue(WHERE):submit "a"]] end end
  for _, task in ipairs(sched.all(hosts)) do assert(task:get().ok, task:get().stderr) end
  same(sql "SELECT count(*) FROM sched_jobs; SELECT version FROM sched_schema", "4\n2")
]==])

it("is refused untouched if it is newer", holds [[
  sql "CREATE TABLE sched_schema (version integer); INSERT INTO sched_schema VALUES (3)"
  local before = read(WHERE)
  raises("schema is version 3.*upgrade sched", sched.queue, WHERE)
  same({ read(WHERE), sql "SELECT version FROM sched_schema" }, { before, "3" })
  raises("sched_jobs", sql, "SELECT * FROM sched_jobs")
]])

it("lives beside an application's tables, and takes none over", holds [[
  sql "CREATE TABLE sched_jobs (theirs text); CREATE TABLE carts (id integer); INSERT INTO carts VALUES (7)"
  raises("sched_jobs.* already exists", sched.queue, WHERE)
  sql "DROP TABLE sched_jobs"
  sched.queue(WHERE):submit "a"
  same(sql "SELECT id FROM carts", "7")
]])

it("is made again after its tables are dropped", holds [[
  local producer, queue, ran = sched.queue(WHERE), sched.queue(WHERE, { lease = "300ms" }), 0
  local guest = sched.queue(WHERE, { create = false })
  same(counts(producer), "0 0 0")
  sql "DROP TABLE sched_jobs; DROP TABLE sched_schema"
  raises("holds no queue", guest.submit, guest, "step")
  same(counts(producer), "0 0 0")
  sql "DROP TABLE sched_jobs"
  producer:submit "step"
  sql "DROP TABLE sched_schema"
  same(counts(sched.queue(WHERE)), "1 0 0")

  queue:handle("step", function() ran = ran + 1 end)
  settles(queue, "0 0 0")
  sql "DROP TABLE sched_jobs"
  eventually(function() return pcall(sql, "INSERT INTO sched_jobs (handler) VALUES ('step')") end)
  finish(queue, "0 0 0")
  same(ran, 2)
]])

local fixture <close> = assert(io.open(("spec/durable/fixtures/%s-1.sql"):format(kind)))
local VERSION_1 <const> = { files = { ["fixture.sql"] = fixture:read "a" } }

it("of version 1 opens whole, when several hosts start at once", holds([==[
  sql(read "fixture.sql" .. [[UPDATE sched_jobs SET key = 'gone' WHERE id = 5;
    INSERT INTO sched_jobs (handler, key, due, schedule) VALUES ('poll', 'poll', 1 << 30, 'every_rate all 60000000')]])
  local hosts = {}
  for i = 1, 4 do hosts[i] = function() return host "sched.queue(WHERE)" end end
  for _, task in ipairs(sched.all(hosts)) do assert(task:get().ok, task:get().stderr) end
  local queue, seen = sched.queue(WHERE), {}
  same({ queue:every_rate("1m", "poll"), queue:get(7).due, queue:get(7).schedule },
    { 7, 1073.741824, "every_rate once 60000000" })
  queue:handle("note", function(data, job) seen[job.id] = { data, job.attempt } end)
  eventually(function() return #seen == 4 end)
  finish(queue, "4 0 1")
  same(seen, { { { cart = 7 }, 1 }, { "abandoned", 2 }, { "nightly", 1 }, { "weekly", 1 } })
  assert(queue:cancel "cart:8" and queue:submit("note", nil, { key = "gone", if_exists = "keep" }) > 7)
  same(queue:get(5).error, "out of paper")
]==], VERSION_1))

it("of version 1 is left as it was by a migration that fails at its last step", holds([[
  sql(read "fixture.sql")
  local before = sql "SELECT * FROM sched_jobs ORDER BY id"
  sql [=[DROP TABLE sched_schema; CREATE TABLE sched_schema (version integer CHECK (version = 1));
    INSERT INTO sched_schema VALUES (1)]=]
  raises("[Cc]onstraint", sched.queue, WHERE)
  same(sql "SELECT * FROM sched_jobs ORDER BY id", before)
]], VERSION_1))

it("of version 1 opens whole after hosts were killed while they migrated it #slow", holds([==[
  sql(read "fixture.sql" .. [[WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
    INSERT INTO sched_jobs (handler, key, state) SELECT 'old', 'k' || i, 3 FROM n]])
  for delay = 5, 65, 20 do
    host(("os.execute '(sleep %g; kill -KILL $PPID) &' sched.queue(WHERE) sched.sleep(1)"):format(delay / 1000))
  end
  local queue = sched.queue(WHERE)
  same({ counts(queue), queue:get("k20000").state, sql "SELECT version FROM sched_schema" },
    { "4 1 20001", "dead", "2" })
]==], VERSION_1))

it("refuses each statement with which a host of version 1 would change a job", holds [[
  sched.queue(WHERE):cron("@daily", "report")
  for _, statement in ipairs {
    "INSERT INTO sched_jobs (handler, data, key, schedule, due) VALUES ('a', NULL, 'report', NULL, 0)",
    "UPDATE sched_jobs SET state = 1 RETURNING coalesce(slot, due), schedule",
    "UPDATE sched_jobs SET state = 0, slot = NULL",
  } do raises("column", sql, statement) end
]])
