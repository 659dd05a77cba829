//! Finds `<meta name="terraform-get" content="…">`, by which a web page says where a module is.

/// The location in the first such tag before the page's body.
pub fn location_in_page(page: &str) -> Option<String> {
    let mut rest = page;
    loop {
        rest = rest.split_once('<')?.1;
        if let Some(comment) = rest.strip_prefix("!--") {
            rest = comment.split_once("-->")?.1;
            continue;
        }
        match take_until(&mut rest, &['>']).to_ascii_lowercase().as_str() {
            "body" | "/head" => return None,
            "meta" => {}
            _ => continue,
        }
        let attributes: Vec<_> = std::iter::from_fn(|| attribute(&mut rest)).collect();
        let value = |name| attributes.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1);
        if let (Some("terraform-get"), Some(content)) = (value("name"), value("content").filter(|it| !it.is_empty())) {
            return Some(unescape(content));
        }
    }
}

/// Stops at white space too.
fn take_until<'a>(rest: &mut &'a str, ends: &[char]) -> &'a str {
    let (word, after) =
        rest.split_at(rest.find(|c: char| c.is_whitespace() || ends.contains(&c)).unwrap_or(rest.len()));
    *rest = after.trim_start();
    word
}

fn attribute<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let name = Some(take_until(rest, &['=', '>'])).filter(|name| !name.is_empty())?;
    let Some(value) = rest.strip_prefix('=').map(str::trim_start) else { return Some((name, "")) };
    *rest = value;
    let Some(quote @ ('"' | '\'')) = value.chars().next() else { return Some((name, take_until(rest, &['>']))) };
    let (value, after) = value[1..].split_once(quote)?;
    *rest = after.trim_start();
    Some((name, value))
}

/// An `&` that starts no entity stays, as in a query that was not escaped.
fn unescape(text: &str) -> String {
    let entity = |name: &str| match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => {
            let number = name.strip_prefix('#')?;
            char::from_u32(number.strip_prefix('x').map_or(number.parse(), |hex| u32::from_str_radix(hex, 16)).ok()?)
        }
    };
    let mut parts = text.split('&');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |mut text, part| {
        let known = part.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest)));
        let (character, rest) = known.unwrap_or(('&', part));
        text.push(character);
        text + rest
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_a_tag_in_the_head_counts() {
        let tag = r#"<meta name="terraform-get" content="/a?b=1&amp;c=2&d=&#51;&#x34;" />"#;
        assert_eq!(location_in_page(&format!("<html><meta charset=utf-8>{tag}")).unwrap(), "/a?b=1&c=2&d=34");
        for page in [format!("<!-- {tag} -->"), format!("<BODY class=a>{tag}"), format!("</head>{tag}")] {
            assert_eq!(location_in_page(&page), None);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_location_is_found_however_the_tag_is_written(location in "[a-zé:/?=]{1,12}", quote in "['\"]?", space in "[ \n]{1,2}") {
            let page = format!("<META{space}content={quote}{location}{quote}{space}NAME = 'terraform-get'>");
            prop_assert_eq!(location_in_page(&page), Some(location));
        }

        #[test]
        fn no_page_panics(page in "(<meta |<|>|name=terraform-get |content|=|'|\"|&|#|;|é|!--| ){0,16}") {
            prop_assert!(location_in_page(&page).is_none() || page.contains("terraform-get"));
        }
    }
}
