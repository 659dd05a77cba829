//! A provisioner or a hook that runs git is after its own repository, and not after a module.

use testkit::tool;

use crate::scene::Scene;
use crate::terragrunt::source;

/// The module, which is mirrored, has a provisioner that clones `acme/tool`, which is not.
fn provisioning() -> Scene {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("tool", "", &[("tool.txt", "tool")]);
    let resource = "resource \"terraform_data\" \"it\" {\n  provisioner \"local-exec\" {\n    command = \"git clone https://github.com/acme/tool ~/provisioned\"\n  }\n}\n";
    scene.commit("app", "v1", &[("main.tf", resource)]);
    scene.calls("root", &["github.com/acme/app?ref=v1"]);
    scene.project("");
    scene.run("publish").success();
    // Only the mirror has it now.
    scene.in_repository("app", "rm -rf .git");
    scene
}

#[test]
fn a_provisioner_reaches_its_repository_under_exec_and_in_a_script() {
    let scene = provisioning();
    scene.exec("tofu -chdir=root init").success();
    scene.exec("tofu -chdir=root apply -auto-approve").success();
    scene.sandbox.sh("rm -r ~/provisioned/tool.txt ~/provisioned root/.terraform root/*.tfstate").success();
    scene.sandbox.install_script("job", "cd root && terraform init && terraform apply -auto-approve");
    scene.exec("job").success();
    assert_eq!(scene.sandbox.read("~/provisioned/tool.txt"), "tool");
}

#[test]
fn so_does_a_hook_of_terragrunts_although_an_init_in_a_hook_uses_the_mirror() {
    let scene = provisioning();
    let hook = |name: &str, script: &str| {
        format!("before_hook \"{name}\" {{\n  commands = [\"apply\"]\n  execute = [\"sh\", \"-c\", \"{script}\"]\n}}\n")
    };
    let hooks = hook("clone", "git clone https://github.com/acme/tool ~/hooked")
        + &hook("init", "tofu -chdir=${get_terragrunt_dir()}/../root init");
    let unit = source("git::https://github.com/acme/app?ref=v1").replace("}\n", &format!("{hooks}}}\n"));
    scene.sandbox.write("unit/terragrunt.hcl", unit);
    scene.exec("terragrunt apply -auto-approve --working-dir unit").success();
    scene.sandbox.sh("ls ~/hooked/tool.txt ~/provisioned/tool.txt root/.terraform/modules/m0/main.tf").success();
}

#[test]
fn a_program_that_a_script_names_by_its_path_is_treated_the_same() {
    for program in ["tofu", "terraform"].map(tool) {
        let (scene, program) = (provisioning(), program.display());
        let script = format!(
            "cd root && '{program}' init && '{program}' -chdir=. apply -auto-approve && \
             git clone --branch v1 https://github.com/acme/app ~/mirrored"
        );
        scene.sandbox.install_script("job", &script);
        scene.exec("job").success();
        scene.sandbox.sh("ls ~/provisioned/tool.txt ~/mirrored/main.tf").success();
    }
}

#[test]
fn so_is_one_that_a_unit_or_its_hook_names_by_its_path() {
    let (scene, tofu) = (provisioning(), tool("tofu").display().to_string());
    let hook = format!(
        "before_hook \"init\" {{\n  commands = [\"apply\"]\n  \
         execute = [\"{tofu}\", \"-chdir=${{get_terragrunt_dir()}}/../root\", \"init\"]\n}}\n"
    );
    let unit = source("git::https://github.com/acme/app?ref=v1").replace("}\n", &format!("{hook}}}\n"));
    scene.sandbox.write("unit/terragrunt.hcl", format!("terraform_binary = \"{tofu}\"\n{unit}"));
    scene.exec("terragrunt apply -auto-approve --working-dir unit").success();
    scene.sandbox.sh("ls ~/provisioned/tool.txt root/.terraform/modules/m0/main.tf").success();
}
