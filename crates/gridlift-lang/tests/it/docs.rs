//! The examples in the manual. One that opens with `// name.stencil` is a file for later ones to `use`.
//! One marked `refused` is followed by its message.

use std::collections::HashMap;

use gridlift_lang::{Program, Source};

/// Checks each example on the page, and counts them.
fn check(page: &str) -> usize {
    let blocks: Vec<_> =
        page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    let (mut files, mut checked) = (HashMap::<&str, &str>::new(), 0);
    for (at, &(language, text)) in
        blocks.iter().enumerate().filter(|(_, block)| block.0.starts_with("stencil"))
    {
        if let Some(name) =
            text.lines().next().unwrap().strip_prefix("// ").filter(|name| name.ends_with(".stencil"))
        {
            files.insert(name, text);
            continue;
        }
        let read = |path: &std::path::Path| Ok(files[path.to_str().unwrap()].to_owned());
        let program = Program::parse_with(Source::new("example.stencil", text), read).unwrap();
        let message =
            program.discretize(&[]).err().map(|diagnostic| format!("{}\n", program.error(diagnostic)));
        assert_eq!(message.as_deref(), language.ends_with("refused").then(|| blocks[at + 1].1));
        checked += 1;
    }
    checked
}

#[test]
fn the_examples_do_what_the_manual_says() {
    assert!(check(include_str!("../../../../docs/language.md")) >= 12);
    assert!(check(include_str!("../../../../docs/devito.md")) >= 1);
}
