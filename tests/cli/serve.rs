//! `serve`: real tofu and Terraform as clients, and the HTTP details that they rely on.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use testkit::{Account, Background, Front, Release, Reply, Scheme, fetch};

use crate::messages::assert_messages;
use crate::scene::Scene;

pub(crate) const WIDGET: &str = "/v2/registry.opentofu.org/acme/widget";

pub(crate) struct Served {
    pub(crate) process: Background,
    /// `127.0.0.1:PORT`.
    pub(crate) host: String,
}

impl Served {
    /// `arguments` are the store and any further flags.
    pub(crate) fn start(scene: &Scene, arguments: &str) -> Self {
        Self::start_with(scene.sandbox.command("tofumirror"), scene, arguments)
    }

    /// For a `tofumirror` command that has variables of its own.
    pub(crate) fn start_with(tofumirror: testkit::Command, scene: &Scene, arguments: &str) -> Self {
        let certificates = scene.sandbox.certificates();
        let command = tofumirror.args("serve --listen 127.0.0.1:0 --retries 0");
        let command = command.arg("--tls-cert").arg(&certificates.certificate).arg("--tls-key").arg(&certificates.key);
        let mut process = command.args(&scene.with_store(arguments)).spawn();
        Self { host: process.wait_for("serving at https://"), process }
    }

    pub(crate) fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Reply {
        fetch(method, &format!("https://{}{path}", self.host), headers, &[]).unwrap()
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.ask("GET", path, &[])
    }
}

/// A scene whose widget is in `b.tar`, `.tofumirror` and the registry; and the digest and bytes of one of its zips.
pub(crate) fn stocked(padding: u64) -> (Scene, String, Vec<u8>) {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&["linux_amd64"]).padding(padding));
    scene.run("publish --to STORE").success();
    scene.run("build").success();
    scene.run("export --output b.tar").success();
    let zip = &assets.packages["linux_amd64"];
    let bytes = std::fs::read(&zip.path).unwrap();
    (scene, zip.digest(), bytes)
}

#[test]
fn tofu_and_terraform_install_from_a_bundle_a_layout_and_a_registry() {
    let scene = Scene::with(&[("acme/gadget", "1.0.0+ent.1")]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("docs/", ""));
    scene.sandbox.require(".", &[("acme/widget", "~> 1.0"), ("acme/gadget", "1.0.0+ent.1")]);
    let registry = "STORE/${hostname}/${namespace}/${type}";
    scene.run(&format!("publish --for both --platform all --to {registry}")).success();
    scene.run("export --for both --platform all --split 20kB --output b.tar --layout .tofumirror").success();
    scene.origin.stop();

    for store in ["b.tar.001", ".tofumirror", registry] {
        let Served { host, process } = Served::start(&scene, store);
        for (program, from) in [
            ("tofu", format!("{host}/${{hostname}}/${{namespace}}/${{type}}")),
            ("tofu", format!("https://{host}/providers/")),
            ("terraform", format!("https://{host}/providers/")),
        ] {
            scene.sandbox.configure(&scene.run(&format!("config --for {program} --from {from}")).success().stdout);
            scene.sandbox.run(program, "init").success().stdout_has("acme/widget v1.0.0").stdout_has("v1.0.0+ent.1");
            scene.sandbox.sh("rm -r .terraform .terraform.lock.hcl").success();
        }
        process.terminate().success().lacks("warning");
    }
}

#[test]
fn terraform_installs_a_zip_with_folders_a_second_time_only_with_our_lock() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("docs/", ""));
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene.run("export --for terraform --platform all --output b.tar").success();
    let served = Served::start(&scene, "b.tar");
    let config = scene.run(&format!("config --for terraform --from https://{}/providers/", served.host)).success();
    scene.sandbox.configure(&config.stdout);
    scene.sandbox.run("terraform", "init").success();
    scene.sandbox.remove(".terraform");
    scene.sandbox.run("terraform", "init").exits(1).stderr_has("checksums");
    scene.run("lock . --for terraform --from b.tar").success();
    scene.sandbox.run("terraform", "init -lockfile=readonly").success();
}

#[test]
fn ranges_and_head_requests_work_on_every_store() {
    let (scene, digest, zip) = stocked(200_000);
    scene.run("export --split 70kB --output parts.tar").success();
    let (path, size) = (format!("{WIDGET}/blobs/{digest}"), zip.len());
    for store in ["parts.tar.001", ".tofumirror", "STORE"] {
        let served = Served::start(&scene, store);
        assert!(served.get(&path).body == zip);
        let head = served.ask("HEAD", &path, &[]);
        assert_eq!(head.header("content-length"), Some(&*size.to_string()));
        assert_eq!(head.header("docker-content-digest"), Some(&*digest));
        for (range, span) in
            [("0-0", 0..1), ("60000-150000", 60_000..150_001), ("100-", 100..size), ("-7", size - 7..size)]
        {
            let reply = served.ask("GET", &path, &[("range", &format!("bytes={range}"))]);
            let stated = format!("bytes {}-{}/{size}", span.start, span.end - 1);
            assert_eq!((reply.status, reply.header("content-range")), (206, Some(&*stated)), "{store}");
            assert!(reply.body == zip[span], "{store} {range}");
        }
        assert_eq!(served.ask("GET", &path, &[("range", &format!("bytes={size}-"))]).status, 416);
    }
}

#[test]
fn it_is_read_only_and_serves_only_its_store() {
    let (scene, digest, _) = stocked(0);
    for store in ["b.tar", ".tofumirror", "STORE"] {
        let served = Served::start(&scene, store);

        for (method, path, status, code) in [
            ("PUT", format!("{WIDGET}/manifests/1.0.0"), 405, "UNSUPPORTED"),
            ("POST", format!("{WIDGET}/blobs/uploads/"), 405, "UNSUPPORTED"),
            ("DELETE", format!("{WIDGET}/blobs/{digest}"), 405, "UNSUPPORTED"),
            ("GET", "/v2/registry.opentofu.org/acme/other/tags/list".into(), 404, "NAME_UNKNOWN"),
            ("GET", "/v2/_catalog".into(), 404, "NAME_UNKNOWN"),
            ("GET", format!("{WIDGET}/manifests/2.0.0"), 404, "MANIFEST_UNKNOWN"),
            ("GET", format!("{WIDGET}/blobs/{}", testkit::digest(b"absent")), 404, "BLOB_UNKNOWN"),
            ("GET", format!("{WIDGET}/blobs/..%2F..%2Findex.json"), 404, "NAME_UNKNOWN"),
            ("GET", "/providers/registry.opentofu.org/acme/widget/..%2F..%2Fversions.tf".into(), 404, "BLOB_UNKNOWN"),
            ("GET", "/providers/registry.opentofu.org/acme/other/index.json".into(), 404, "NAME_UNKNOWN"),
            ("GET", "/providers/registry.terraform.io/acme/widget/1.0.0.json".into(), 404, "MANIFEST_UNKNOWN"),
            ("GET", "/modules/registry.opentofu.org/acme/net/aws/versions".into(), 404, "NAME_UNKNOWN"),
        ] {
            let reply = served.ask(method, &path, &[]);
            assert_eq!(reply.status, status, "{store}: {method} {path}: {}", reply.text());
            assert_eq!(reply.json()["errors"][0]["code"], code, "{store}: {method} {path}");
        }
    }
}

#[test]
fn new_versions_appear_without_a_restart_and_tags_come_in_pages() {
    let (scene, ..) = stocked(0);
    let servers = [".tofumirror", "STORE"].map(|store| Served::start(&scene, store));
    for served in &servers {
        assert_eq!(served.get(&format!("{WIDGET}/tags/list")).json()["tags"].to_string(), r#"["1.0.0"]"#);
        assert_eq!(served.get(&format!("{WIDGET}/manifests/1.1.0")).status, 404);
    }
    let assets = scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    let blob = format!("{WIDGET}/blobs/{}", assets.packages["linux_amd64"].digest());
    assert!(servers.iter().all(|served| served.get(&blob).status == 404));
    scene.sandbox.require(".", &[("acme/widget", "1.1.0")]);
    scene.run("publish --to STORE --layout .tofumirror").success();
    for served in &servers {
        let first = served.get(&format!("{WIDGET}/tags/list?n=1"));
        let next = first.header("link").unwrap().split(['<', '>']).nth(1).unwrap();
        assert_eq!(served.get(next).json()["tags"].to_string(), r#"["1.1.0"]"#);
        assert_eq!(served.get(&format!("{WIDGET}/manifests/1.1.0")).status, 200);
        assert_eq!(served.get(&blob).status, 200);
    }
}

#[test]
fn a_private_registrys_login_and_errors_are_hidden_from_clients() {
    let (scene, digest, zip) = stocked(0);
    let front = Front::start(&scene.registry);
    front.require_login(Scheme::Token, [Account::new("reader", "hunter2").read_only()]);
    scene.sandbox.docker_login(&front.host(), "reader", "hunter2");
    let served = Served::start(&scene, &front.store("mirror"));
    let (tags, blob) = (format!("{WIDGET}/tags/list"), format!("{WIDGET}/blobs/{digest}"));
    assert_eq!(served.get(&blob).body, zip);
    front.expire_tokens();
    assert_eq!(served.get(&tags).status, 200);

    front.traffic().inject(|_, _, _| Some(testkit::Fault::Status(503)));
    for _ in 0..20 {
        let failure = served.get(&tags);
        assert!(failure.status == 502 && !failure.text().contains(&front.host()), "{}", failure.text());
    }
    front.traffic().reset();
    assert_eq!(served.get(&blob).body, zip, "it outlives the registry's outage");
    served.process.interrupt().success().stderr_has("503").lacks("hunter2");
}

#[test]
fn a_registrys_login_is_lent_to_other_machines_only_on_request() {
    let (scene, ..) = stocked(0);
    let front = Front::start(&scene.registry);
    front.require_login(Scheme::Token, [Account::new("reader", "hunter2").read_only()]);
    let serve = |flags: &str| {
        let arguments = format!("serve {} --listen 0.0.0.0:0 --retries 0 {flags}", front.store("mirror"));
        scene.sandbox.command("tofumirror").args(&arguments)
    };
    let status = |process: &mut Background| {
        let port = process.wait_for("serving at http://0.0.0.0:");
        fetch("GET", &format!("http://127.0.0.1:{port}{WIDGET}/tags/list"), &[], &[]).unwrap().status
    };
    scene.sandbox.docker_login(&format!("{}/other", front.host()), "reader", "hunter2");
    let mut without_login = serve("").spawn();
    without_login.wait_for("serving at");
    serve("").env("TOFUMIRROR_USERNAME", "reader").env("TOFUMIRROR_PASSWORD", "hunter2").run().exits(2);

    scene.sandbox.docker_login(&format!("{}/mirror/acme", front.host()), "reader", "hunter2");
    assert_ne!(status(&mut without_login), 200);
    assert_messages!(serve("").run().exits(2), @"
    error: the registry is read with your login, so anyone who can connect to 0.0.0.0:0 could read it too
      hint: pass `--tokens FILE` to require a token, or `--allow-anonymous` if every client may read the mirror
    ");
    assert_eq!(status(&mut serve("--allow-anonymous").spawn()), 200);
    scene.sandbox.write("tokens", "a-token-that-is-long-enough\n");
    assert_eq!(status(&mut serve("--allow-anonymous --tokens tokens").spawn()), 401);
}

#[test]
fn a_damaged_zip_is_never_delivered_completely() {
    let (scene, digest, _) = stocked(200_000);
    scene.registry.damage_blob(&digest);
    let served = Served::start(&scene, "STORE");
    assert!(fetch("GET", &format!("https://{}{WIDGET}/blobs/{digest}", served.host), &[], &[]).is_err());
    served.process.terminate().success().stderr_has("is damaged");
}

#[test]
fn a_download_under_way_is_finished_before_it_stops() {
    // Larger than the socket buffers, so the download is still going when the signal comes.
    let (scene, digest, zip) = stocked(16 << 20);
    let mut process = scene.sandbox.command("tofumirror").args("serve b.tar --listen 127.0.0.1:0").spawn();
    let mut stream = TcpStream::connect(process.wait_for("serving at http://")).unwrap();
    write!(stream, "GET {WIDGET}/blobs/{digest} HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
    let mut reader = BufReader::new(stream);
    assert!(reader.by_ref().lines().any(|line| line.unwrap().is_empty()));

    scene.sandbox.sh(&format!("kill -TERM {}", process.id())).success();
    let mut body = Vec::new();
    reader.read_to_end(&mut body).unwrap();
    assert!(body == zip);
    assert_messages!(process.wait().success(), @"
    warning: tofu and Terraform need HTTPS; pass `--tls-cert` and `--tls-key`, or put a TLS proxy in front
    serving at http://127.0.0.1:[PORT]
    ");
}

#[test]
fn it_listens_on_loopback_and_refuses_what_it_cannot_serve() {
    let (scene, ..) = stocked(0);
    scene.run("serve --help").success().stdout_has("[default: 127.0.0.1:");
    scene.run("export --format filesystem-mirror --output tree").success();
    let mut runs = Vec::new();
    for (arguments, code) in [
        ("absent.tar".to_owned(), 2),
        ("./tree".to_owned(), 2),
        ("b.tar --tls-cert versions.tf".to_owned(), 2),
        ("b.tar --tls-cert versions.tf --tls-key versions.tf".to_owned(), 2),
        (format!("b.tar --listen {}", scene.registry.address()), 1),
    ] {
        runs.push(scene.run(&format!("serve {arguments}")).exits(code));
    }
    assert_messages!(runs, @"
    $ tofumirror serve absent.tar
    error: `absent.tar`: there is no such file or folder

    $ tofumirror serve ./tree
    error: only a layout, a bundle or a registry can be served
      hint: convert this mirror to a layout with `tofumirror publish --from MIRROR --to ./DIR`, and use that

    $ tofumirror serve b.tar --tls-cert versions.tf
    error: the following required arguments were not provided:
      --tls-key <FILE>

    Usage: tofumirror serve --tls-cert <FILE> --tls-key <FILE> <STORE>

    For more information, try '--help'.

    $ tofumirror serve b.tar --tls-cert versions.tf --tls-key versions.tf
    error: cannot use `--tls-cert` with `--tls-key`: `versions.tf` does not contain a PEM certificate

    $ tofumirror serve b.tar --listen 127.0.0.1:[PORT]
    error: cannot listen on 127.0.0.1:[PORT]: Address already in use (os error 98)
    ");
}

#[test]
fn clients_of_one_zip_share_a_download_from_the_registry() {
    // Larger than the socket buffers, so the first client is still reading when the second comes.
    let (scene, digest, zip) = stocked(16 << 20);
    let front = Front::start(&scene.registry);
    let serve = format!("serve {} --listen 127.0.0.1:0", front.store("mirror"));
    let mut process = scene.sandbox.command("tofumirror").args(&serve).spawn();
    let host = process.wait_for("serving at http://");
    let mut slow = TcpStream::connect(&host).unwrap();
    write!(slow, "GET {WIDGET}/blobs/{digest} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").unwrap();
    let mut slow = BufReader::new(slow);
    assert!(slow.by_ref().lines().any(|line| line.unwrap().is_empty()));
    slow.fill_buf().unwrap();

    assert!(fetch("GET", &format!("http://{host}{WIDGET}/blobs/{digest}"), &[], &[]).unwrap().body == zip);
    let mut body = Vec::new();
    slow.read_to_end(&mut body).unwrap();
    assert!(body == zip);
    assert_eq!(front.traffic().count(|request| request.method == "GET" && request.path.contains("/blobs/")), 1);
    process.terminate().success();
    assert_eq!(scene.temporary_files(), "");
}
