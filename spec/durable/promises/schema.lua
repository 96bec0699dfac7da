local scripts, kind = ...
local holds = scripts.holds

it("is created once by processes that race", holds [==[
  local hosts = {}
  for i = 1, 4 do hosts[i] = function() return host [[sched.queue(WHERE):submit "a"]] end end
  for _, task in ipairs(sched.all(hosts)) do assert(task:get().ok, task:get().stderr) end
  same(sql "SELECT count(*) FROM sched_jobs; SELECT version FROM sched_schema", "4\n1")
]==])

it("is refused untouched if it is newer", holds [[
  sql "CREATE TABLE sched_schema (version integer); INSERT INTO sched_schema VALUES (2)"
  local before = read(WHERE)
  raises("schema is version 2.*upgrade sched", sched.queue, WHERE)
  same({ read(WHERE), sql "SELECT version FROM sched_schema" }, { before, "2" })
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
  local producer, queue, ran = sched.queue(WHERE), sched.queue(WHERE), 0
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

it("of version 1 can still be used", function()
  local fixture <close> = assert(io.open(("spec/durable/fixtures/%s-1.sql"):format(kind)))
  scripts.passes([[
    sql(read "fixture.sql")
    local queue, seen = sched.queue(WHERE), {}
    queue:handle("note", function(data, job) seen[job.id] = { data, job.attempt } end)
    eventually(function() return #seen == 4 end)
    finish(queue, "3 0 1")
    same(seen, { { { cart = 7 }, 1 }, { "abandoned", 2 }, { "nightly", 1 }, { "weekly", 1 } })
    same({ queue:list("dead")[1].error, queue:cancel "cart:8", queue:submit "note" }, { "out of paper", true, 7 })
  ]], { files = { ["fixture.sql"] = fixture:read "a" } })
end)
