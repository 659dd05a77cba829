//! This is a program of its own, because it can make no temporary folder afterwards.

use tofumirror_oci::TemporaryFolder;

#[test]
fn a_folder_that_still_has_an_owner_is_removed_before_the_exit() {
    let owned = TemporaryFolder::new().unwrap();
    std::fs::write(owned.path().join("package"), "").unwrap();
    TemporaryFolder::remove_before_exit();
    assert!(!owned.path().exists());
    assert!(TemporaryFolder::new().is_err());
}
