use std::{fs, io};

use gridlift_lang::{Error, Program, Source};
use insta::assert_snapshot;

/// Parses the first file, as an excerpt that starts on line 10.
fn parse(files: &[(&str, &str)]) -> Result<Program, Error> {
    Program::parse_with(Source { first_line: 10, ..Source::new(files[0].0, files[0].1) }, |path| {
        let file = files.iter().find(|(name, _)| path == *name);
        file.map(|(_, text)| text.to_string()).ok_or(io::ErrorKind::NotFound.into())
    })
}

#[test]
fn files_are_relative_to_their_user_and_count_once() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(directory.path().join(name), text).unwrap();
    fs::create_dir(directory.path().join("lib")).unwrap();
    write(
        "main.stencil",
        "\u{feff}a: Scalar; // saved on Windows\r\nuse \"lib/step.stencil\";\r\nuse \"rules.stencil\";",
    );
    write("lib/step.stencil", "use \"../rules.stencil\"; a = twice(a);");
    write(
        "rules.stencil",
        "\u{feff}// saved with bare returns\rlet twice(e) = 2 * e; let for_another_grid(e) = e.dz + z;",
    );
    let program = Program::load(directory.path().join("main.stencil")).unwrap();
    assert_eq!(program.discretize(&[]).unwrap().to_string(), "a: Scalar;\na = 2 * a;\n");
    assert_eq!(program.sources().len(), 3);
}

#[test]
fn a_file_that_is_not_utf8_is_named_as_such() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"\xff\xfeg\0r\0").unwrap();
    assert_eq!(Program::load(&file).unwrap_err().diagnostic.help.unwrap(), "save the file as UTF-8");
}

#[test]
fn a_mistake_is_shown_in_the_file_that_has_it() {
    assert_snapshot!(parse(&[("main.rs", "\nuse \"gone\";")]).unwrap_err(), @r#"
    error: cannot read `gone`: entity not found
      --> main.rs:11:5
       |
    11 | use "gone";
       |     ^^^^^^
    "#);
    assert_snapshot!(parse(&[("a", "use \"b\";"), ("b", "use \"./a\";")]).unwrap_err(), @r#"
    error: `./a` uses itself: a -> b -> a
     --> b:1:5
      |
    1 | use "./a";
      |     ^^^^^
      |
      = help: move what the files share into a third one
    "#);
}
