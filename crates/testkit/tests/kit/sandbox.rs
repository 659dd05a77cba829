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
fn a_signal_ends_a_child_with_its_default_action() {
    let origin = Origin::start();
    let sandbox = Sandbox::for_tools(origin.address());
    for signal in ["HUP", "INT", "QUIT", "TERM"] {
        assert_eq!(sandbox.sh(&format!("ulimit -c 0; kill -{signal} $$")).code, None, "{signal}");
    }
}

#[test]
fn that_holds_even_if_the_tests_start_with_the_signals_ignored_or_blocked() {
    let origin = Origin::start();
    let sandbox = Sandbox::for_tools(origin.address());
    for option in ["--ignore-signal", "--block-signal"] {
        let env = sandbox.command("/usr/bin/env").arg(format!("{option}=HUP,INT,QUIT,TERM"));
        let tests = env.arg(std::env::current_exe().unwrap()).arg("a_signal_ends_a_child_with_its_default_action");
        tests.run().success().stdout_has("1 passed");
    }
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
