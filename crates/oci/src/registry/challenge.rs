//! What a registry asks for in a 401 response, and the scopes of a token.

use net::Response;

/// More than any registry asks for. It keeps a server from making the token request grow without limit.
const MAX_RESOURCES: usize = 4;
const MAX_ACTIONS: usize = 8;

#[derive(Clone, PartialEq)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl Challenge {
    /// Also returns the scope that the request needs, if the registry names it.
    pub(super) fn of(response: &Response) -> Option<(Self, Option<String>)> {
        let parsed = response.headers("www-authenticate").filter_map(|text| http_auth::parse_challenges(text).ok());
        let offered: Vec<_> = parsed.flatten().collect();
        let scheme = |name: &str| offered.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(name));
        let Some(bearer) = scheme("bearer") else { return scheme("basic").map(|_| (Self::Basic, None)) };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        Some((Self::Bearer { realm: parameter("realm")?, service: parameter("service") }, parameter("scope")))
    }
}

/// Resources, such as `repository:NAME`, each with its actions.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Scopes(Vec<(String, Vec<String>)>);

impl Scopes {
    /// Adds scopes of the form `TYPE:NAME:ACTION,ACTION`, separated by spaces.
    pub(super) fn with(mut self, text: &str) -> Self {
        for (resource, actions) in text.split_whitespace().filter_map(|scope| scope.rsplit_once(':')) {
            if self.0.len() < MAX_RESOURCES && self.0.iter().all(|(known, _)| known != resource) {
                // It goes first, because some token services read only the first scope.
                self.0.insert(0, (resource.to_owned(), Vec::new()));
            }
            let Some((_, known)) = self.0.iter_mut().find(|(known, _)| known == resource) else { continue };
            for action in actions.split(',') {
                if known.len() < MAX_ACTIONS && !action.is_empty() && known.iter().all(|known| known != action) {
                    known.push(action.to_owned());
                }
            }
        }
        self
    }

    pub(super) fn without(mut self, action: &str) -> Self {
        self.0.iter_mut().for_each(|(_, actions)| actions.retain(|known| known != action));
        self
    }

    pub(super) fn has(&self, action: &str) -> bool {
        self.0.iter().flat_map(|(_, actions)| actions).any(|known| known == action)
    }

    pub(super) fn to_strings(&self) -> Vec<String> {
        self.0.iter().map(|(resource, actions)| format!("{resource}:{}", actions.join(","))).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn actions_are_merged_and_a_new_resource_goes_first() {
        let scopes = Scopes::default().with("repository:a/b:pull").with("repository:a/b:metadata_read,pull");
        assert_eq!(
            scopes.with("repository:host:5000/c:*").to_strings(),
            ["repository:host:5000/c:*", "repository:a/b:pull,metadata_read"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn asking_again_changes_nothing_and_loses_nothing(text in "[a-cé:, *]{0,60}") {
            let scopes = Scopes::default().with("repository:x:pull").with(&text);
            prop_assert!(scopes.clone().with(&text) == scopes && scopes.0.len() <= MAX_RESOURCES);
            prop_assert_eq!(scopes.to_strings().pop().unwrap(), "repository:x:pull");
        }
    }
}
