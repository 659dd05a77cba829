//! Small requests share an HTTP/2 connection to a real registry, and large transfers do not.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use testkit::Release;

use crate::scene::Scene;

const MIB: usize = 1 << 20;

/// A TCP relay. It keeps the number of bytes that have crossed each connection.
struct Relay {
    host: String,
    sizes: Arc<Mutex<Vec<usize>>>,
}

impl Relay {
    /// The first connection goes silent, without closing, after `first_limit` bytes.
    fn start(server: SocketAddr, first_limit: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { host: format!("localhost:{}", listener.local_addr().unwrap().port()), sizes: Arc::default() };
        let sizes = relay.sizes.clone();
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                sizes.lock().unwrap().push(0);
                let (server, limit) =
                    (TcpStream::connect(server).unwrap(), if number == 0 { first_limit } else { usize::MAX });
                for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    let (sizes, mut buffer) = (sizes.clone(), vec![0; MIB]);
                    thread::spawn(move || {
                        while let Ok(length @ 1..) = from.read(&mut buffer) {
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
        let relay = Relay::start(scene.registry.address(), usize::MAX);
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
    let relay = Relay::start(scene.registry.address(), 5000);
    scene.run(&format!("publish --timeout 4 --to {}/mirror", relay.host)).success().stderr_has("trying again");
    assert_eq!(scene.registry.platforms("mirror/acme/widget", "1.0.0").len(), 2);
}
