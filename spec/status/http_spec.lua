local command = require "spec.support.command"
local hosts = require "spec.status.host"
local socket = require "socket"

local IDLE <const> = 'sched.every_rate("1h", function() end, { name = "backup" })'

describe("--listen", function()
  local host
  lazy_setup(function() host = hosts.start(IDLE) end)
  lazy_teardown(function() local _ <close> = host end)

  it("is on loopback when given only a port", function()
    assert.equal("127.0.0.1", host.address)
  end)

  it("is read-only", function()
    for _, method in ipairs { "POST", "PUT", "DELETE" } do
      local response = host:request(method, "/tasks")
      assert.same({ 405, "GET, HEAD" }, { response.status, response.headers.allow })
    end
    local response = host:request("HEAD", "/healthz")
    assert.same({ 200, "" }, { response.status, response.body })
    assert.equal(404, host:request("GET", "/pause").status)
  end)

  it("answers only to the names of loopback", function()
    for _, name in ipairs { "localhost", "LocalHost:8080", "127.0.0.1:1", "127.1.2.3", "[::1]:9100" } do
      assert.equal(200, host:request("GET", "/tasks", name).status, name)
    end
    for _, name in ipairs { "example.com", "localhost.example.com", "127.0.0.1.example.com", "[::1", "192.0.2.1",
      "localhost:1@example.com", ("x"):rep(2000) } do
      local response = host:request("GET", "/tasks", name)
      assert.equal(403, response.status, name)
      assert.not_matches("backup", response.body)
    end
  end)

  it("refuses a page that is not a number, or is too large", function()
    for _, query in ipairs { "offset=-1", "offset=x", "offset=", "limit=1001", "offset=99999999999999999999" } do
      assert.equal(400, host:request("GET", "/tasks?" .. query).status, query)
    end
  end)

  it("serves a page that may run only its own files, and load nothing from elsewhere", function()
    local page = host:request("GET", "/")
    local policy = page.headers["content-security-policy"]
    assert.matches("^default%-src 'none'; script%-src 'self'; style%-src 'self';", policy)
    assert.not_matches("unsafe", policy)
    assert.not_matches("https?:", page.body)
    assert.equal("text/javascript; charset=utf-8", host:request("GET", "/page/main.js").headers["content-type"])
    assert.equal(404, host:request("GET", "/page/missing.js").status)
  end)

  it("says what is wrong with a request for the page's data", function()
    for target, message in pairs {
      ["overview?sort=size"] = "sort must be one of: state name next duration runs failures\n",
      ["overview?limit=x"] = "limit must be a whole number from 0 to 100000\n",
      runs = "key must be that of a task\n", dead = "queue must be the name of one\n",
    } do
      local response = host:request("GET", "/api/" .. target)
      assert.same({ 400, message }, { response.status, response.body })
    end
    assert.equal("[]\n", host:get("/api/tasks?ids=,9-1,1-ffffffff," .. ("x"):rep(100)))
  end)

  it("is not held up by clients that say nothing", function()
    local silent = {}
    for i = 1, 20 do silent[i] = assert(socket.connect(host.address, host.port)) end
    assert.equal("ok\n", host:get "/healthz")
    for _, client in ipairs(silent) do client:close() end
  end)

  it("fails before the script runs if the port is taken", function()
    local address = " 127.0.0.1:" .. host.port
    local message = "sched: cannot listen on " .. address .. ": Address already in use\n"
    assert.same({ status = 1, stdout = "", stderr = message }, command.raw { "--listen", address, "-e", "print 'ran'" })
  end)

  it("takes an IPv6 address", function()
    local probe = socket.bind("::1", 0)
    if not probe then return pending "this machine has no IPv6 loopback" end
    probe:close()
    local six <close> = hosts.start(IDLE, { listen = "[::1]:0" })
    assert.same({ "::1", "ok\n" }, { six.address, six:get "/healthz" })
    assert.equal(403, six:request("GET", "/", "example.com").status)
  end)

  it("reports ill health once the host is stopping", function()
    local stopping <close> = hosts.start 'sched.after("1h", function() end) sched.shutdown()'
    local response = stopping:request("GET", "/healthz")
    assert.same({ 503, "stopping\n" }, { response.status, response.body })
  end)

  it("leaves its sockets out of the programs that jobs run #linux", function()
    local folder <close> = command.temporary_folder()
    local code = "os.execute 'ls -l /proc/self/fd/ | grep -c socket:'"
    assert.equal(command.raw { "-e", code }.stdout,
      command.raw { "--listen", "0", "--control", folder.path .. "/control", "-e", code }.stdout)
  end)

  -- With LOCPATH set, glibc leaks a copy of it.
  local it_with_locale = require "spec.executor.support".unless_under("asan", it)

  it_with_locale("writes metrics with a point, whatever the script's locale #linux", function()
    local folder <close> = command.temporary_folder()
    command.write(folder.path .. "/source",
      'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n')
    os.execute(("cd %s && localedef --quiet -c -i ./source ./comma"):format(command.quote(folder.path)))
    local own <close> = hosts.start([[assert(os.setlocale("comma", "numeric") and tostring(1 / 2) == "0,5")
      sched.after("1h", print)]], { environment = "LOCPATH=" .. command.quote(folder.path) })
    assert.equal(0, own:metrics()['sched_run_lateness_seconds_bucket{le="0.001"}'])
  end)

  it("waits for a descriptor without spinning #linux #slow", function()
    local own <close> = hosts.start [[
      assert(os.execute "prlimit --pid $PPID --nofile=64")
      local gate, files = assert(io.open("gate", "r+")), {}
      for file in function() return io.open "/dev/null" end do files[#files + 1] = file end
      say "ready"
      gate:read "l"
      local before = os.clock()
      sched.sleep "400ms"
      say(os.clock() - before < 0.05 and "calm" or "spinning")
      for _, file in ipairs(files) do file:close() end
      sched.after("1h", print)
    ]]
    local connection = assert(socket.connect(own.address, own.port))
    own:unblock()
    own.gate:write "go\n":flush()
    own:hear "calm"
    connection:close()
    assert.equal("ok\n", own:get "/healthz")
  end)

  it("alone loads the HTTP library #linux", function()
    local code = "print(io.open '/proc/self/maps':read 'a':match 'libmicrohttpd')"
    assert.equal("nil\n", command.raw { "-e", code }.stdout)
    assert.equal("libmicrohttpd\n", command.raw { "--listen", ":0", "-e", code }.stdout)
  end)

  for address, message in pairs {
    ["70000"] = "the port must be a number", ["localhost:http"] = "the port must be a number",
    [""] = "the port must be a number", localhost = "it must be PORT or HOST:PORT",
    ["::1:80"] = "put an IPv6 address in brackets", ["http://localhost:80"] = "leave out the scheme",
  } do
    it(("explains what is wrong with %q"):format(address), function()
      local result = command.raw { "--listen", address, "-e", "" }
      assert.equal(2, result.status)
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
