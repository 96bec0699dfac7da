describe("sched.http", function()
  local holds = require "spec.http.support" { tls = true }.holds

  it("returns the answer, whatever its status", holds [[
    local result = sched.http(at("/status", { code = 201, text = "made" }))
    assert(result.ok == true and result.status == 201 and result.body == "made" and result.error == nil)
    assert(result.headers["content-length"] == "4" and result.seconds > 0)
    for _, code in ipairs { 304, 404, 500 } do
      result = sched.http { url = at("/status", { code = code }) }
      assert(result.ok == false and result.status == code and result.body == "" and result.error == nil)
    end
  ]])

  it("keeps its connection", holds [[
    local first = sched.http(at "/connection").body
    assert(sched.http { url = at "/echo", body = "text" }.ok)
    assert(sched.submit(function() return sched.http(at "/connection").body end, { on = "worker" }):get() == first)
  ]])

  it("sends methods in any case, and any bytes", holds [[
    local function echo(request) request.url = at "/echo"; return sched.http(request).body end
    has(echo {}, "GET /echo HTTP/1.1\n")
    has(echo {}, "User-Agent: sched/" .. sched._VERSION)
    has(echo { body = "" }, "POST /echo")
    has(echo { method = "post" }, "Content-Length: 0")
    lacks(echo { method = "Delete" }, "Content-Length")
    has(echo { method = "get", body = "query" }, "GET /echo")
    local bytes = ("\0\r\n\255 text"):rep(200000)
    local head, body = echo { method = "pAtCh", body = bytes }:match "^(.-)\n\n(.*)"
    assert(head:find "^PATCH " and not head:find "Expect" and body == bytes)
  ]])

  it("expects no body after HEAD", holds [[
    local result = sched.http { url = at("/bytes", { size = 100 }), method = "head", max_body = 0 }
    assert(result.ok and result.body == "" and result.headers["content-length"] == "100")
  ]])

  it("sends headers in any case, in place of its own", holds [[
    local head = sched.http { url = at "/echo", body = "{}", headers = {
      ["user-AGENT"] = " mine ", ["content-type"] = "application/json", ["Content-length"] = 2, Empty = "", N = 7,
    } }.body
    for _, line in ipairs { "user-AGENT: mine", "content-type: application/json", "Empty:", "N: 7" } do
      has(head, "\n" .. line .. "\n")
    end
    lacks(head, "sched/")
    lacks(head, "form")
    assert(select(2, head:lower():gsub("content%-length", "")) == 1)
  ]])

  it("joins repeated and folded headers, and keeps only the final answer's", holds [[
    local result = sched.http(at("/raw", { text = "HTTP/1.1 103 Hints\r\nLink: early\r\n\r\nHTTP/1.1 200 OK\r\n" ..
      "VARY: a\r\nvary:b  \r\nSet-Cookie: a=1, 2\r\nset-cookie: b=2\r\nLong: one\r\n\ttwo\r\nEmpty:\n" ..
      "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nLate: trailer\r\n\r\n" }))
    local headers = result.headers
    assert(result.status == 200 and result.body == "hi" and headers.link == nil and headers.late == nil)
    assert(headers.vary == "a, b" and headers["set-cookie"] == "a=1, 2\nb=2")
    assert(headers.long == "one two" and headers.empty == "")
  ]])

  it("takes a URL as people type it", holds [[
    local result = sched.http("\u{FEFF} " .. SITE:upper() .. "/echo/a b/é%20?q=c d#part\r\n")
    assert(result.body:upper():find("GET /ECHO/A%20B/%C3%A9%20?Q=C+D HTTP", 1, true), result.body)
    has(sched.http((at "/echo":gsub("//", "//me:p%%40ss@"))).body, "Authorization: Basic bWU6cEBzcw==")
  ]])

  it("sends a header without the line ending that it had in a file", holds [[
    has(sched.http { url = at "/echo", headers = { Token = " abc\r\n" } }.body, "Token: abc")
  ]])

  it("refuses a bad request, and says why", holds [[
    local function refuses(pattern, request)
      if type(request) == "table" then request.url = request.url or at("/echo", { count = "refused" }) end
      raises("sched.http: .*" .. pattern, sched.http, request)
    end
    refuses("must be a URL or a table, not nil", nil)
    raises("needs a url", sched.http, {})
    raises("takes one argument", sched.http, SITE, { method = "POST" })
    refuses('unknown field "header"', { header = {} })
    for _, url in ipairs { "", SITE:sub(8), "file:///dev/null", (SITE:gsub("http", "ftp")) } do
      refuses("must start with http:// or https://", url)
    end
    for _, url in ipairs { "http://", "http://127.0.0.1:port/", "http://[::1", SITE .. "/a\r\nB: c" } do
      refuses("the URL .* is bad", url)
    end
    refuses("NUL byte", SITE .. "/\0")
    refuses("one word", { method = "GET / HTTP/1.1\r\n" })
    refuses("HEAD request cannot have a body", { method = "HEAD", body = "" })
    refuses("body must be a string", { body = {} })
    refuses("timeout must be more than zero", { timeout = 0 })
    refuses("headers must be a table", { headers = "A: b" })
    refuses("map names to values", { headers = { "A: b" } })
    refuses("A contains a line break", { headers = { A = "b\r\nC: d" } })
    refuses("A contains a line break", { headers = { A = "b\nc" } })
    refuses("A contains a NUL", { headers = { A = "b\0" } })
    refuses('line break .* after "A"', { headers = { ["A\nB"] = "c" } })
    refuses("A must be a string", { headers = { A = true } })
    refuses("given twice", { headers = { A = "b", a = "c" } })
    refuses("not the length of the body", { body = "text", headers = { ["Content-Length"] = 2 } })
    refuses("cannot read the ca_file", { ca_file = "absent.pem" })
    refuses("is not a file", { ca_file = "." })
    assert(sched.http(at("/count", { name = "refused" })).body == "0")
  ]])

  it("raises for anything but a 2xx, with check", holds [[
    assert(sched.http { url = at("/status", { code = 204 }), check = true }.status == 204)
    raises("sched.http: GET http://[%d.:]+/status: the status is 503$", sched.http,
      { url = at("/status", { code = 503 }), check = true })
    raises("POST http://[%d.:]+/hang: .*timed out", sched.http,
      { url = at "/hang", body = "", timeout = "1ms", check = true })
  ]])

  it("keeps secrets out of its messages and results", holds [[
    local login = SITE:gsub("//", "//me:secret@")
    for _, request in ipairs {
      { url = login .. "/status?code=500&token=secret" }, { url = login .. "/hang", timeout = "1ms" },
      { url = login .. "/loop" }, { url = login .. "port/?token=secret" }, { url = login:sub(8) },
      { url = SITE:gsub("//", "//me:secret/?#@secret@") .. "" }, { url = SITE:sub(8) .. "?to=a@secret" },
      { url = at("/redirect", { to = (login:gsub("http", "ftp")) }) },
      { url = SITE, headers = { Authorization = "secret\nx" } }, { url = SITE, headers = { ["Key: secret"] = "" } },
    } do
      request.check = true
      local ok, why = pcall(sched.http, request)
      assert(not ok and not why:find "unknown field", why)
      lacks(why, "secret")
    end
    assert(sched.http(login .. "/echo").url == SITE .. "/echo")
  ]])

  it("gives an error when there is no whole answer", holds [[
    fails("Empty reply", at "/raw")
    fails("HTTP/0.9", at("/raw", { text = "this is no answer\r\n" }))
    fails("amid the headers", at("/raw", { text = "HTTP/1.1 200 OK\r\nA: b\r\n" }))
    fails("bytes remaining", at("/raw", { text = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort" }))
    local closed = assert(require "socket".tcp4())
    assert(closed:bind("127.0.0.1", 0))
    fails("connect", "http://127.0.0.1:" .. select(2, closed:getsockname()))
  ]])

  it("does not post twice when a kept connection closes", holds [[
    assert(sched.http(at "/echo").ok)
    fails("without an answer", { url = at("/raw", { count = "posts" }), body = "pay" })
    assert(sched.http(at("/count", { name = "posts" })).body == "1")
  ]])

  it("stops at max_body, after decompressing", holds [[
    assert(#sched.http { url = at("/bytes", { size = 70000 }), max_body = 70000 }.body == 70000)
    fails("longer than max_body (69999 bytes)", { url = at("/bytes", { size = 70000 }), max_body = 69999 })
    fails("longer than max_body (16777216 bytes)", at "/endless")
    assert(sched.http(at("/gzip", { size = 1000 })).body == ("\0"):rep(1000))
    fails("longer than max_body", { url = at("/gzip", { size = 2000000 }), max_body = 100000 })
  ]])

  it("stops endless headers", holds [[
    fails("headers are longer", at("/endless", { start = "HTTP/1.1 200 OK\r\n", text = "A: b\r\n" }))
    fails("headers are longer", at("/endless", { start = "", text = "HTTP/1.1 100 Continue\r\n\r\n" }))
  ]])

  it("times out on silence and on a dripping body", holds [[
    for _, url in ipairs { at "/hang", at("/endless", { drip = 1 }) } do
      assert(fails("timed out", { url = url, timeout = "30ms" }).seconds > 0.02)
    end
    assert(sched.http { url = SITE, timeout = math.huge, max_body = math.huge }.ok)
  ]])

  it("uses a proxy, and keeps its password out of messages", holds [[
    local function through(proxy)
      local line = ("local result = sched.http %q; print(result.error or result.body)"):format(OTHER)
      return sched.exec({ arg[-1], "-e", line }, { env = { http_proxy = proxy, no_proxy = false, NO_PROXY = false } })
    end
    has(through(SITE).stdout, "GET " .. OTHER)
    for _, bad in ipairs { "gopher://me:secret@" .. SITE:sub(8), "http://me:secret@127.0.0.1:port" } do
      local said = through(bad).stdout
      assert(said:find "^Could", said)
      lacks(said, "secret")
    end
  ]])

  describe("over TLS", function()
    it("trusts the ca_file, and only for that request", holds [[
      has(sched.http { url = SECURE, ca_file = CA_FILE, body = ("x"):rep(100000), check = true }.body, "POST / ")
      fails("certificate", SECURE)
      local large = assert(io.open("large.pem", "w"))
      large:write(read(CA_FILE):rep(50)):close()
      assert(sched.http { url = SECURE, ca_file = "large.pem" }.ok)
      fails("certificate", SECURE)
    ]])

    it("refuses another name, a bad ca_file and a plain server", holds [[
      fails("name", { url = SECURE:gsub("127.0.0.1", "localhost") .. "", ca_file = CA_FILE })
      fails("certificate", { url = SECURE, ca_file = "jobs.lua" })
      fails("", { url = SITE:gsub("http", "https") .. "", timeout = "50ms" })
    ]])
  end)

  describe("redirected", function()
    it("follows as many as it may", holds [[
      local twice = at("/redirect", { to = at("/redirect", { to = "echo/a b" }, "") })
      local result = sched.http { url = twice, redirects = 2 }
      assert(result.ok and result.url == SITE .. "/echo/a%20b" and result.headers.location == nil)
      fails("more than 1 redirect", { url = twice, redirects = 1 })
      fails("more than 5 redirects", at "/loop")
      result = sched.http { url = at "/loop", redirects = 0 }
      assert(result.status == 302 and not result.ok and result.headers.location == "loop")
      assert(sched.http(at("/status", { code = 302 })).status == 302)
      assert(sched.http { url = at("/redirect", { to = "/status?code=200" }), max_body = 0 }.ok)
      assert(sched.http { url = at("/redirect", { to = SECURE }), ca_file = CA_FILE }.ok)
    ]])

    it("has one timeout for all its steps", holds [[
      fails("timed out", { url = at "/loop", redirects = math.huge, timeout = "20ms" })
    ]])

    it("goes to no other scheme", holds [[
      for _, to in ipairs { "file://" .. CA_FILE, (SITE:gsub("http", "gopher")), (SITE:gsub("http", "ftp")) } do
        fails("must start with http", at("/redirect", { to = to }))
      end
    ]])

    it("keeps or drops the body as the status says", holds [[
      for case, method in pairs { ["301 POST"] = "GET", ["302 POST"] = "GET", ["303 PUT"] = "GET",
        ["302 PUT"] = "PUT", ["307 POST"] = "POST", ["308 PATCH"] = "PATCH" } do
        local echo = sched.http { url = at("/redirect", { code = case:sub(1, 3), to = "/echo" }),
          method = case:sub(5), body = "cargo", headers = { ["content-type"] = "text/plain" } }.body
        has(echo, method .. " /echo")
        for _, part in ipairs { "cargo", "text/plain", "Content-Length" } do
          (method == "GET" and lacks or has)(echo, part)
        end
      end
      assert(sched.http { url = at("/redirect", { code = 303, to = "/echo" }), method = "HEAD" }.body == "")
    ]])

    it("sends credentials to no other host, port or scheme", holds [[
      local function echo(to, headers, site)
        return sched.http { url = at("/redirect", { to = to }, site), headers = headers, ca_file = CA_FILE,
          check = true }.body
      end
      local secrets = { authorization = "secret 1", COOKIE = "secret 2", ["X-Api-Key"] = "secret 3", Accept = "a/b" }
      local login = SITE:gsub("//", "//me:secret@")
      for _, to in ipairs { "/echo", SITE } do
        assert(select(2, echo(to, secrets):gsub("secret", "")) == 3)
        has(echo(to, nil, login), "Authorization")
      end
      for _, to in ipairs { OTHER, OTHER:sub(6), SECURE, SITE:gsub("127.0.0.1", "localhost") .. "",
        at("/redirect", { to = SITE }, OTHER) } do
        lacks(echo(to, secrets), "secret")
        has(echo(to, secrets), "Accept: a/b")
        lacks(echo(to, nil, login), "Authorization")
      end
    ]])
  end)
end)
