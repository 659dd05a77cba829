//! The sandbox isolates its programs from the machine's environment and from the network.

use tofumirror_testkit::{Origin, Sandbox};

#[test]
fn the_environment_is_not_inherited() {
    let origin = Origin::start();
    Sandbox::for_tools(origin.address()).sh("env; ls -A ~").success().stdout_has("CHECKPOINT_DISABLE=1").lacks("CARGO");
}

#[test]
fn a_host_without_a_route_is_refused_by_the_proxy() {
    let origin = Origin::start();
    let sandbox = Sandbox::for_tools(origin.address());
    sandbox.require(".", &[("elsewhere.invalid/acme/widget", "")]);
    sandbox.tofu("init").exits(1).stderr_has("Tests stay on loopback");
    assert_eq!(sandbox.proxy().refused()[0], "elsewhere.invalid:443");
}

#[test]
fn a_background_command_can_be_awaited_and_signalled() {
    let origin = Origin::start();
    let sandbox = Sandbox::for_tools(origin.address());
    let script = "trap 'exit 7' TERM; echo state: ready; while sleep 1; do :; done";
    let mut server = sandbox.command("sh").arg("-c").arg(script).spawn();
    assert_eq!(server.wait_for("state: "), "ready");
    server.terminate().exits(7);
}
