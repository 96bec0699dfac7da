-- What can stand between a host and PostgreSQL, or in the server's place.
local scripts = ...
local holds = scripts.holds

-- `start(command)` runs a program until the script ends. HERE is a folder for its socket.
local BESIDE <const> = ([[
local FOLDER = WHERE:match "host=([^&]+)"
local HERE, started = sh "mktemp -d".stdout:match "%S+", {}
local function start(command) started[#started + 1] = sched.submit(function() sh("exec " .. command) end) end
local function via(folder) return (WHERE:gsub("host=[^&]+", function() return "host=" .. folder end)) end
local _ <close> = setmetatable({}, { __close = function()
  for _, task in ipairs(started) do task:cancel(true) end
  os.execute("rm -rf " .. HERE)
end })
]]):gsub("\n", " ")

local proxy <close> = assert(io.open "spec/durable/proxy.lua")
local WITH_PROXY <const> = { files = { ["proxy.lua"] = proxy:read "a" } }

it("spends no attempt on a claim whose commit is not answered", holds(BESIDE .. [[
  local queue, attempts = sched.queue(WHERE), {}
  queue:submit("step", "cut")
  start(("lua5.4 proxy.lua %s %s 3"):format(HERE, FOLDER))
  eventually(function() return read "listening" end)
  sched.queue(via(HERE), { lease = "1h" }):handle("step", function(_, job)
    attempts[#attempts + 1] = job.attempt
  end, { retry = false })
  settles(queue, "0 0 0")
  same({ attempts, read "cut" }, { { 1 }, "" })
  sched.shutdown()
]], WITH_PROXY))

for what, meanwhile in pairs {
  ["has lapsed"] = "UPDATE sched_jobs SET state = 2, fence = fence + 1, lease = NULL, lapses = lapses + 1",
  ["has been given up"] = "UPDATE sched_jobs SET state = 3, fence = fence + 3, lease = NULL, lapses = lapses + 1,"
    .. " error = 'its host kept dying or losing its lease while running it'",
} do
  it("runs the job of such a claim that " .. what .. " meanwhile", holds(BESIDE .. ([[
    local queue, attempts = sched.queue(WHERE), {}
    queue:submit("step", "cut")
    touch "away"
    start("lua5.4 proxy.lua " .. HERE .. " " .. FOLDER .. " 1")
    eventually(function() return read "listening" end)
    sched.queue(via(HERE)):handle("step", function(_, job) attempts[#attempts + 1] = job.attempt end, { retry = false })
    eventually(function() return read "cut" end)
    sql %q
    os.remove "away"
    settles(queue, "0 0 0")
    same(attempts, { 1 })
    sched.shutdown()
  ]]):format(meanwhile), WITH_PROXY))
end

it("leaves another host's claim alone, though it has the fence of one that was not answered", holds(BESIDE .. [[
  local queue, seen = sched.queue(WHERE), {}
  queue:submit("step", "cut")
  touch "away"
  start(("lua5.4 proxy.lua %s %s 1"):format(HERE, FOLDER))
  eventually(function() return read "listening" end)
  sched.queue(via(HERE)):handle("step", function(data) seen[#seen + 1] = data end)
  eventually(function() return read "cut" end)
  sql "UPDATE sched_jobs SET lease = lease + 3600000000"
  queue:submit("step", "next")
  os.remove "away"
  settles(queue, "0 1 0")
  same(seen, { "next" })
  sched.shutdown()
]], WITH_PROXY))

it("leaves nothing on a connection that a pooler lends to others", holds(BESIDE .. [[
  sql "CREATE DATABASE pooled"
  assert(io.open(HERE .. "/users", "w")):write '"sched" ""\n':close()
  assert(io.open(HERE .. "/ini", "w")):write(table.concat({ "[databases]", "pooled = host=" .. FOLDER,
    "[pgbouncer]", "pool_mode = transaction", "default_pool_size = 1", "listen_port = 5432", "auth_type = trust",
    "auth_file = " .. HERE .. "/users", "unix_socket_dir = " .. HERE, "" }, "\n")):close()
  local is_root = sh "id -u".stdout == "0\n"
  assert(not is_root or sh("chown -R nobody " .. HERE).ok)
  start(("/usr/sbin/pgbouncer -q %s %s/ini"):format(is_root and "-u nobody" or "", HERE))
  local where = "postgresql://sched@/pooled?port=5432&host=" .. HERE
  local function look()
    return sh(CLIENT:gsub("'postgresql:.*", "") .. "'" .. where .. "'", { stdin = [=[
      SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'
      UNION ALL SELECT name, '' FROM pg_prepared_statements
      UNION ALL SELECT pg_listening_channels(), '' ORDER BY 1]=] }).stdout
  end
  eventually(function() return look() ~= "" end)
  local before, queue, sum = look(), sched.queue(where), 0
  queue:handle("add", function(n) sum = sum + n end)
  queue:submit("add", 1)
  sched.queue(where):submit("add", 2)
  settles(queue, "0 0 0")
  same({ sum, look() }, { 3, before })
  sched.shutdown()
]]))

it("goes on after a read-only spell", holds [[
  sql "CREATE ROLE spell LOGIN SUPERUSER"
  local where, ran = WHERE .. "&user=spell", false
  local producer, queue = sched.queue(where), sched.queue(where)
  queue:handle("step", function() ran = true end)
  sql "ALTER ROLE spell SET default_transaction_read_only = on"
  sql "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'spell'"
  raises("read%-only", queue.submit, queue, "step")
  raises("read%-only", producer.submit, producer, "step")
  same(counts(producer), "0 0 0")
  sql "ALTER ROLE spell RESET default_transaction_read_only"
  producer:submit "step"
  eventually(function() return ran end)
  finish(queue, "0 0 0")
]])

it("passes over a standby, and leaves one when its address leads to the primary #slow", holds(BESIDE .. [[
  local standby, ran = CONTROL:gsub("'[^']*'$", HERE), 0
  sched.queue(WHERE)
  local copy = "$(pg_config --bindir)/pg_basebackup -h %s -p 5432 -U sched -c fast -N -R -D %s/data"
  assert(sh(copy:format(FOLDER, HERE)).ok)
  assert(sh(("chown -R --reference=%s %s && %s start -o '-k %s'"):format(FOLDER, HERE, standby, HERE)).ok)
  local _ <close> = setmetatable({}, { __close = function() os.execute(standby .. " stop -m immediate") end })
  sched.queue(via(HERE .. "," .. FOLDER)):submit "step"

  assert(sh(("ln -s %s %s/name"):format(HERE, HERE)).ok)
  local queue = sched.queue(via(HERE .. "/name"))
  queue:handle("step", function() ran = ran + 1 end)
  raises("read%-only", queue.submit, queue, "step")
  assert(sh(("ln -sfn %s %s/name"):format(FOLDER, HERE)).ok)
  eventually(function() return ran == 1 end)
  settles(queue, "0 0 0")
  sched.shutdown()
]]))

it("waits for a server to come up, but no longer than its timeout, and not after a refusal", holds(BESIDE .. [[
  raises("No such file", sched.queue, via(HERE), { timeout = "50ms" })
  raises('role "nobody" does not exist', sched.queue, WHERE .. "&user=nobody", { timeout = "1h" })
  sched.after("50ms", function() sh(("ln -s %s %s/late"):format(FOLDER, HERE)) end)
  same(sched.queue(via(HERE .. "/late"), { timeout = "1m" }):submit "a", 1)
]]))

it("runs the other jobs beside bytes that are not UTF-8, in a database that takes them", holds [[
  sql "CREATE DATABASE bytes ENCODING 'SQL_ASCII' TEMPLATE template0"
  CLIENT = CLIENT:gsub("/postgres%?.-&options=[^']*", "/bytes?port=5432&host=" .. WHERE:match "host=([^&]+)")
  local queue, seen = sched.queue(CLIENT:match "'(postgresql:.*)'"), {}
  sql [=[INSERT INTO sched_jobs (handler, data, key) VALUES
    ('step', E'"\xff"', NULL), ('step', '1', E'\xfe'), (E'\xfd', '2', NULL), ('step', '"é"', 'é')]=]
  queue:handle("step", function(data, job) seen[job.key] = data end)
  settles(queue, "1 0 1")
  same({ seen, queue:list("dead")[1].json }, { { ["\xfe"] = 1, ["é"] = "é" }, '"\xff"' })
  sched.shutdown()
]])

it("names a parameter that libpq does not know", holds [[
  raises('parameter "pool_size"', sched.queue, "postgresql://me:hunter2@/app?pool_size=5&host=/absent")
  raises('parameter "sslmod"', sched.queue, "host=/absent password=hunter2 sslmod=require")
  for _, where in ipairs { "host=/absent password=a hunter2=b", "postgresql://me:1/a?hunter=b@/app" } do
    local opened, why = pcall(sched.queue, where)
    assert(not opened and why:find "address is not valid" and not why:find "hunter", why)
  end
]])

it("has a name of its own for each queue, with no secret in it", holds [==[
  local result = sched.exec({ arg[-1], "check", "-" }, { stdin = [[
    local long = ("x"):rep(600)
    for _, rest in ipairs { "", "port=1", "service=a", "service=b", "hostaddr=127.0.0.1", "options=-csearch_path=a",
      "options='-c search_path=b'", "options='-c search_path=b -c app.key=hunter2'", "options=-crole=a",
      "options=-crole=b", "dbname=" .. long .. "a", "dbname=" .. long .. "b" } do
      print(sched.queue("host=/absent dbname=app password=hunter2 " .. rest))
    end]] })
  local names, count = {}, 0
  for name in result.stdout:gmatch 'queue "(.-)"' do names[name], count = true, count + (names[name] and 0 or 1) end
  assert(count == 12 and not result.stdout:find "hunter2", result.stdout .. result.stderr)
  assert(names["postgresql:///absent/app?search_path=b"] and names["postgresql:///absent/app?service=a"])
]==])
