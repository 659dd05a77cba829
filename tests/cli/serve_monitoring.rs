//! `serve`: the health route and the access log.

use serde_json::{Value, json};
use testkit::{Account, Fault, Habits, Scheme, fetch};

use crate::fronted::fronted;
use crate::serve::Served;
use crate::serve_login::{TOKEN, stocked, with_token};

#[test]
fn health_follows_a_registry_and_its_login() {
    let (scene, front) = fronted(&[("acme/widget", "1.0.0")], Habits::default());
    scene.run("publish --to STORE").success();
    front.require_login(Scheme::Token, [Account::new("ci", "s3cret")]);
    scene.sandbox.docker_login(&front.host(), "ci", "wrong");
    assert_eq!(Served::start(&scene, "STORE").get("/healthz").status, 503);

    scene.sandbox.docker_login(&front.host(), "ci", "s3cret");
    let served = Served::start(&scene, "STORE");
    assert_eq!(served.get("/healthz").status, 200);
    front.traffic().inject(|_, _, _| Some(Fault::Status(500)));
    let reply = served.get("/healthz");
    assert!(reply.status == 503 && !reply.text().contains(&front.host()), "{}", reply.text());
    front.traffic().reset();
    assert_eq!(served.get("/healthz").status, 200);
    served.process.terminate().stderr_has("the health check fails");
}

#[test]
fn health_follows_a_bundle_a_layout_and_the_token_file() {
    let scene = stocked();
    for (arguments, path) in [
        ("b.tar", "b.tar"),
        (".tofumirror", ".tofumirror"),
        (".tofumirror", ".tofumirror/blobs"),
        ("b.tar --tokens tokens", "tokens"),
    ] {
        let served = Served::start(&scene, arguments);
        let after = |script: &str| (scene.sandbox.sh(script).success(), served.get("/healthz").status).1;
        assert_eq!(
            [after("true"), after(&format!("mv {path} away")), after(&format!("mv away {path}"))],
            [200, 503, 200]
        );
    }
    let served = Served::start(&scene, "b.tar");
    scene.run("export app --modules --from .tofumirror --output b.tar").success();
    assert_eq!(served.get("/healthz").status, 503);
}

#[test]
fn each_request_is_logged_without_its_secrets() {
    let scene = stocked();
    let log = |flags: &str| {
        let served = Served::start(&scene, &format!("b.tar --tokens tokens {flags}"));
        with_token(&served, "/v2/?token=s3cret", TOKEN);
        served.get("/git/ci:s3cret@git.example.com/acme/net/info/refs");
        served.process.terminate().success().lacks("s3cret").lacks(TOKEN).stdout
    };
    let text = log("");
    let fields: Vec<Vec<_>> = text.lines().map(|line| line.split(' ').collect()).collect();
    assert_eq!((&fields[0][1..6], fields[0][7]), (&["127.0.0.1", "GET", "/v2/", "200", "2"][..], "token=2"));
    assert_eq!((&fields[1][3..5], fields[1][7]), (&["/git/git.example.com/acme/net/info/refs", "401"][..], "token=-"));
    let first: Value = serde_json::from_str(log("--json").lines().next().unwrap()).unwrap();
    assert_eq!(json!([first["path"], first["status"], first["token"]]), json!(["/v2/", 200, 2]));
    assert_eq!(log("--quiet"), "");
}

#[test]
fn clients_are_served_while_nothing_reads_the_log_or_the_warnings() {
    let scene = stocked();
    let script =
        "mkfifo pipe; (head -n 2; sleep 600) <pipe & exec tofumirror serve .tofumirror --listen 127.0.0.1:0 >pipe 2>&1";
    let mut server = scene.sandbox.command("sh").arg("-c").arg(script).spawn();
    let base = server.wait_for("serving at ");
    let status = |path: &str| fetch("GET", &format!("{base}{path}"), &[], &[]).unwrap().status;
    for _ in 0..40 {
        assert_eq!(status(&"/long".repeat(1000)), 404);
    }
    scene.sandbox.write(".tofumirror/index.json", "{");
    assert_eq!(status("/providers/registry.opentofu.org/acme/widget/index.json"), 200);
    server.terminate().success();
}
