//! `serve` recovers from what happens to a server over time.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use testkit::{Account, Front, Scheme, fetch};

use crate::fronted::{many, pinned};
use crate::scene::Scene;
use crate::serve::{Served, WIDGET, stocked};

fn connect(host: &str) -> TcpStream {
    let stream = TcpStream::connect(host).unwrap();
    // This only turns a hang into a failure.
    stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
    stream
}

#[test]
fn a_login_that_was_rejected_at_first_is_tried_again_later() {
    let scene = Scene::with(&pinned(&many(5)));
    scene.run("publish --to STORE --platform linux_amd64").success();
    let front = Front::start(&scene.registry);
    front.require_login(Scheme::Token, []);
    scene.sandbox.docker_login(&front.host(), "reader", "hunter2");
    let impatient = scene.sandbox.command("tofumirror").env("TOFUMIRROR_TEST_LOGIN_PAUSE_MS", "500");
    let served = Served::start_with(impatient, &scene, &front.store("mirror"));
    let status = |number| served.get(&format!("/providers/registry.opentofu.org/acme/p{number}/index.json")).status;
    assert_eq!([0, 1, 2, 3, 4].map(status), [502; 5]);
    front.require_login(Scheme::Token, [Account::new("reader", "hunter2")]);
    let recovers = |number| {
        let mut statuses = (0..6000).map(|_| status(number)).inspect(|_| std::thread::sleep(Duration::from_millis(50)));
        statuses.any(|status| status == 200)
    };
    assert!((0..5).all(recovers));
}

#[test]
fn clients_that_neither_ask_nor_read_are_disconnected() {
    // Larger than the socket buffers, so the server has to wait for the client.
    let (scene, digest, zip) = stocked(32 << 20);
    let mut process = scene.sandbox.command("tofumirror").args("serve b.tar --listen 127.0.0.1:0 --timeout 1").spawn();
    let host = process.wait_for("serving at http://");
    let open_sockets = || scene.sandbox.sh(&format!("ls -l /proc/{}/fd | grep -c socket", process.id())).stdout;
    let before = open_sockets();
    let (download, answered) = (format!("GET {WIDGET}/blobs/{digest} HTTP/1.1\r\n\r\n"), "GET /v2/ HTTP/1.1\r\n\r\n");
    let [mut not_reading, others @ ..] = [&download, "", "GET /v2/ HT", answered].map(|request| {
        let mut stream = connect(&host);
        stream.write_all(request.as_bytes()).unwrap();
        stream
    });
    for mut stream in others {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!((0..5000).any(|_| open_sockets() == before));
    assert!(not_reading.read_to_end(&mut Vec::new()).unwrap_or(0) < zip.len());
}

#[test]
fn idle_clients_make_room_for_others_when_descriptors_are_short() {
    let (scene, digest, zip) = stocked(16 << 20);
    let serve = "ulimit -n 200; exec tofumirror serve b.tar --listen 127.0.0.1:0 --timeout 3600";
    let mut process = scene.sandbox.command("sh").arg("-c").arg(serve).spawn();
    let host = process.wait_for("serving at http://");
    let mut busy = connect(&host);
    write!(busy, "GET {WIDGET}/blobs/{digest} HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();
    busy.peek(&mut [0]).unwrap();
    let idle: Vec<_> = (0..100).map(|_| connect(&host)).collect();
    assert!(fetch("GET", &format!("http://{host}{WIDGET}/blobs/{digest}"), &[], &[]).unwrap().body == zip);
    assert_eq!((&idle[0]).read(&mut [0]).unwrap(), 0);
    let mut response = Vec::new();
    busy.read_to_end(&mut response).unwrap();
    assert!(response.ends_with(&zip));
    process.terminate().success().lacks("cannot accept");
}

#[test]
fn downloads_work_after_a_cleaner_has_removed_the_cache_and_the_temporary_folder() {
    let (scene, digest, zip) = stocked(0);
    for cleaner in ["rm -r ~/.cache", "rm -r ~/.cache $TMPDIR; touch ~/.cache"] {
        let served = Served::start(&scene, "STORE");
        scene.sandbox.sh(cleaner).success();
        assert_eq!(served.get(&format!("{WIDGET}/blobs/{digest}")).body, zip);
        served.process.terminate().success();
    }
}

#[test]
fn a_renewed_certificate_is_used_without_a_restart() {
    let (scene, ..) = stocked(0);
    let good = scene.sandbox.certificates();
    let (certificate, key) = testkit::Certificates::untrusted();
    let files = [scene.sandbox.write("tls.pem", certificate), scene.sandbox.write("tls.key", key)];
    let serve = "serve b.tar --listen 127.0.0.1:0 --tls-cert tls.pem --tls-key tls.key";
    let mut process = scene.sandbox.command("tofumirror").args(serve).spawn();
    let url = format!("https://{}/v2/", process.wait_for("serving at https://"));
    for (file, renewed) in files.iter().zip([&good.certificate, &good.key]) {
        assert!(fetch("GET", &url, &[], &[]).is_err());
        std::fs::copy(renewed, file).unwrap();
    }
    assert_eq!(fetch("GET", &url, &[], &[]).unwrap().status, 200);
    process.terminate().success().stderr_has("the old certificate stays in use");
}
