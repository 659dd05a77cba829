//! Small requests share an HTTP/2 connection to a real registry, and large transfers do not.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use testkit::Release;

use crate::scene::Scene;

const MIB: usize = 1 << 20;
/// The list of protocols in a TLS client's first message.
const HTTP2_OFFER: &[u8] = b"\x02h2\x08http/1.1";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// The first connection carries nothing more, without closing.
    FirstGoesSilent,
    /// A connection that offers HTTP/2 is closed as its handshake ends.
    CutsHttp2,
}

/// A TCP relay. It keeps the number of bytes that have crossed each connection.
struct Relay {
    host: String,
    sizes: Arc<Mutex<Vec<usize>>>,
}

impl Relay {
    fn start(server: SocketAddr, fault: Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { host: format!("localhost:{}", listener.local_addr().unwrap().port()), sizes: Arc::default() };
        let sizes = relay.sizes.clone();
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                sizes.lock().unwrap().push(0);
                let server = TcpStream::connect(server).unwrap();
                let limit = if number == 0 && fault == Fault::FirstGoesSilent { 5000 } else { usize::MAX };
                for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    let (sizes, mut buffer, mut has_offered_http2) = (sizes.clone(), vec![0; MIB], false);
                    thread::spawn(move || {
                        while let Ok(length @ 1..) = from.read(&mut buffer) {
                            if mem::take(&mut has_offered_http2) && fault == Fault::CutsHttp2 {
                                from.shutdown(Shutdown::Both).ok();
                                break;
                            }
                            has_offered_http2 = buffer[..length].windows(HTTP2_OFFER.len()).any(|it| it == HTTP2_OFFER);
                            sizes.lock().unwrap()[number] += length;
                            if sizes.lock().unwrap()[number] <= limit {
                                to.write_all(&buffer[..length]).ok();
                            }
                        }
                        to.shutdown(Shutdown::Write).ok();
                    });
                }
            }
        });
        relay
    }
}

#[test]
fn each_large_transfer_has_a_connection_and_a_rerun_needs_only_one() {
    let scene = Scene::with(&[("acme/large", "1.0.0")]);
    // Larger than any response to an API request may be, which must not matter to a HEAD request.
    scene.origin.add(&Release::new("acme/large", "1.0.0").padding(33 * MIB as u64));
    let publish = || {
        let relay = Relay::start(scene.registry.address(), Fault::None);
        scene.run(&format!("publish --to {}/mirror", relay.host)).success();
        relay.sizes.lock().unwrap().clone()
    };
    let sizes = publish();
    assert!(sizes[0] < MIB && sizes.iter().sum::<usize>() > 66 * MIB, "{sizes:?}");
    assert_eq!(publish().len(), 1);
}

#[test]
fn a_shared_connection_that_goes_silent_is_replaced() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let relay = Relay::start(scene.registry.address(), Fault::FirstGoesSilent);
    scene.run(&format!("publish --timeout 4 --to {}/mirror", relay.host)).success().stderr_has("trying again");
    assert_eq!(scene.registry.platforms("mirror/acme/widget", "1.0.0").len(), 2);
}

#[test]
fn a_gateway_that_breaks_http2_is_asked_without_it() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let relay = Relay::start(scene.registry.address(), Fault::CutsHttp2);
    scene.run(&format!("publish --retries 1 --to {}/mirror", relay.host)).success().stderr_has("trying again");
    assert_eq!(scene.registry.platforms("mirror/acme/widget", "1.0.0").len(), 2);
}
