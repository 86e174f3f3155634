//! Which lines of a text are rows: none is lost, and none is made up.

use crate::Folder;

const MIN: &str = "pairs --term distance --reduce min";

#[test]
fn a_line_that_starts_with_a_hash_is_a_row_if_it_fits() {
    let colours = "colour,n\n#ff0000,1\nblue,2\n#00ff00,3\n";
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (colours, "unique", "colour,n\n\"#ff0000\",1\nblue,2\n\"#00ff00\",3\n", "took 2 lines (from line 2) as data"),
        (colours, "columns", "column,sum\nn,6\n", ""),
        (colours, "distances --columns n", "1\n2\n1\n", ""),
        ("k,v\na,1\n# of items,5\n", "columns --columns v", "column,sum\nv,6\n", "took 1 line (line 3)"),
        ("k,v\n# of items,5\na,1\n", "columns --columns v", "column,sum\nv,6\n", ""),
        ("#a,1\nb,2\n", "columns", "sum\n3\n", ""),
        ("A title\n\n#a,1\nb,2\n", "columns", "sum\n3\n", ""),
        ("Title,,\n,,\n#a,1,\nb,2,3\n", "columns", "sum\n3\n3\n", ""),
        ("Title\n\nk v\n#a 1\nb NA\n#c 2\n", "unique --count", "3\n", ""),
        ("#a,1,4\nb,2,\n", "columns", "sum\n3\n4\n", ""),
        ("#a,1\n#b,2\n", "columns", "sum\n3\n", ""),
        ("colour n\n#f00 1\n#0f0 2\n", "unique --columns 1", "n\n1\n2\n", ""),
        ("#red\nblue\n#green\n", "unique --no-header --count", "3\n", ""),
        ("k,note,v\n#1,\"two\nlines, more\",4\nb,c,5\n", "columns", "column,sum\nv,9\n", ""),
        ("k,v\n1,1\n2,2\nX9,3\n#7,4\n", "unique --count", "4\n", ""),
        ("k,v\na,1\n#b,\n", "unique --count", "2\n", ""),
    ]);
    let long = format!("k,v\n{}", "a,1\n#b,2\n# c, d, e\n".repeat(30_000));
    Folder::assert_gives(&[(
        &long,
        "columns --by k",
        "k,v_sum\na,30000\n\"#b\",60000\n",
        "30000 lines",
    )]);
}

#[test]
fn a_line_that_cannot_be_a_row_is_a_comment() {
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("x,y\n1,2\n# 3,4\n5,6\n", "columns", "column,sum\nx,6\ny,8\n", ""),
        ("x,y\n1,2\n#3,4\n5,6\n", "columns --columns y", "column,sum\ny,8\n", "skipped 1 comment (line 3)"),
        ("x,y\n1,2\n# 3,4\n5,6\n", "unique --count", "2\n", "skipped 1 comment"),
        ("# of items,5\na,1\n", "columns", "sum\n1\n", ""),
        ("# fruits\napple\npear\n", "unique --no-header", "apple\npear\n", ""),
        ("####\n# fruits\n#---\napple\n", "unique --no-header", "apple\n", ""),
        ("#version,2\nk,v\na,1\n", "columns", "column,sum\nv,1\n", "1 comment (line 1)"),
        ("k,v\na,1\n# say,\"b\n#c,d\ne,2\n", "columns --by k", "k,v_sum\na,1\ne,2\n", "1 comment (line 4)"),
        ("#a,1o\nb,2\nc,3\n", "columns", "sum\n5\n", "1 comment (line 1)"),
        ("k,x\na,1\n# a remark,\nb,3\n", "distances --columns x", "2\n", "1 comment"),
    ]);
}

#[test]
fn the_comment_option_settles_it() {
    let text = "k,v\na,1\n# of items,5\n";
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (text, "columns --comment #", "column,sum\nv,1\n", ""),
        ("# of items,5\na,1\n", "columns --comment none", "sum\n6\n", ""),
        ("% 1 2\n1 2\n% 3 4\n5 6\n", "columns --comment %", "sum\n6\n8\n", ""),
        ("a,1\n//b,2\n/c,3\n#d,4\n", "columns --comment //", "sum\n8\n", ""),
        ("1\n#N/A\n3\n", "distances --comment #", "2\n", ""),
    ]);
    let folder = Folder::with(&[("w.txt", "1\n% 5\n2\n3\n"), ("e.txt", "% 7\n0\n20\n")]);
    let line = "histogram p.csv --weights w.txt --edges e.txt --comment %";
    assert_eq!(
        folder.on_cpu(line).out,
        "low,high,count,weight\n0,20,3,11\n"
    );
    assert_eq!(folder.on_cpu("product @w.txt --comment %").out, "1\n2\n3\n");
}

#[test]
fn the_lines_of_a_plotting_program_are_no_rows() {
    let plot = "@ title \"E\"\n@ view 0.15, 0.15, 0.75, 0.85\n@ legend 0.78, 0.8\n";
    let rows = "0 1.5\n10 2.5\n";
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (&format!("# gmx\n{plot}{rows}"), "columns", "sum\n10\n4\n", ""),
        (&format!("@TYPE xy\n{}@target G0\n{rows}", plot.repeat(100)), "columns", "sum\n10\n4\n", ""),
        ("@timestamp,v\n@bob,1\n@ann,2\n", "columns", "column,sum\nv,3\n", ""),
        ("@ home,1\nwork,2\n", "columns", "sum\n3\n", ""),
    ]);
}

#[test]
fn a_header_that_is_a_cell_short_means_row_names_only_if_commas_cannot_explain_it() {
    for (text, line) in [
        ("name,price\nA,1,5\nB,2,25\n", "columns --columns price"),
        ("name,price\nA,1,5\nB,2,25\n", "unique --header"),
        (
            "\"name\",\"price\"\n\"A\",1,234.5\n\"B\",2,000.25\n",
            "columns",
        ),
        ("name,price\n\nA,$1,500\nB,2,25 kg\n", "columns"),
        ("first name,a,b\nA,1,5,2,5\nB,2,25,3,5\n", "columns"),
        ("price\n1,5\n2,25\n", "columns"),
        ("price\n3,5\n-7,25\n", MIN),
    ] {
        let run = Folder::piped(text, line);
        let names_both = run.err.contains("row names") && run.err.contains("commas in numbers");
        assert!(run.status == 1 && names_both, "{text:?}: {run:?}");
    }
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("x,y\nA,1,5\nB,2,25\n", "columns --labels 0", "column,sum\nx,3\ny,30\n", ""),
        ("x,y\nA,1.5,5\nB,2,25\n", "columns", "column,sum\nx,3.5\ny,30\n", "as row names"),
        ("x\ty\nA\t1\t5\nB\t2\t25\n", "columns", "column,sum\nx,3\ny,30\n", "as row names"),
        ("\"x\"\n\"1\",5\n\"2\",25\n", "columns", "column,sum\nx,30\n", "as row names"),
        ("price\n1,5\n2,25\n", "columns --decimal ,", "column,sum\nprice,3.75\n", ""),
    ]);
}

#[test]
fn a_first_row_that_comes_again_is_data() {
    let long = format!("apple\n{}apple\n", "pear\n".repeat(5000));
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("apple\npear\napple\n", "unique", "apple\npear\n", "since it comes again"),
        (&long, "unique --count", "2\n", "since it comes again"),
        ("pear,red\napple,red\npear,red\n", "unique --sorted", "apple,red\npear,red\n", ""),
        ("p,red\nq,blue\nr,red\n", "unique --labels 0", "p,red\nq,blue\n", ""),
        ("apple\npear\napple\n", "columns --by 0 --reduce count", "c0,count\napple,2\npear,1\n", ""),
        ("apple\npear\napple\n", "unique --header", "apple\npear\napple\n", ""),
        ("k,v\nk,w\nj,v\n", "unique --count", "2\n", "as the header"),
    ]);
}

#[test]
fn a_first_row_with_gaps_or_words_is_not_taken_for_a_title_or_a_header() {
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("a,,\nb,1,2\n", "columns --by 0", "c0,c1_sum,c2_sum\na,0,0\nb,1,2\n", ""),
        ("first name,week day,v\nAl,Mon,\nBo,Tue,2\n", "columns --by 0", "first name,v_sum\nAl,0\nBo,2\n", ""),
        ("None\n5\n10\n", "columns --reduce argmax", "argmax\n2\n", ""),
        ("Ann,Rome,3\nBob,Oslo,4\n", "unique --columns 1 --count", "2\n", ""),
        ("None,Low,NA\n1,2,3\n", "columns", "column,sum\nNone,1\nLow,2\nNA,3\n", ""),
    ]);
}

#[test]
fn a_last_row_of_totals_is_left_out_if_it_is_the_sum() {
    let (left_out, kept) = ("left out 1 row", "labelled as totals as data");
    let long = format!("k,v\n{}TOTAL,5000\n\n", "a,0.1\n".repeat(50_000));
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("k,v\na,1\nb,2\nTotal:,3\n", "columns --columns v", "column,sum\nv,3\n", left_out),
        ("k,v\na,1\nb,2\nTotal:,3\n", "unique", "k,v\na,1\nb,2\n", left_out),
        ("k,v\na,1\nb,2\nTotal:,3\n", "unique --columns k", "k\na\nb\n", left_out),
        ("k,v\na,1\nb,2\nGrand Total,3\n", "distances --columns v", "1\n", left_out),
        ("k,v\na,1\nb,2\n**Total**,3\n", "columns --by k", "k,v_sum\na,1\nb,2\n", left_out),
        ("k,v\na,1\nb,2\nGrand Totals,3\n", "columns", "column,sum\nv,3\n", left_out),
        ("k,v\na,1\nb,2\nSubtotal,3\n", "columns", "column,sum\nv,3\n", left_out),
        ("k,v\na,1\nb,2\nAll,3\n", "columns", "column,sum\nv,3\n", left_out),
        ("x,y\n1,2\n3,4\nSum,6\n", "columns", "column,sum\nx,4\ny,6\n", left_out),
        ("k;year;v\na;2024;1,5\nb;2025;NA\nSumme;;1,5\n", "columns", "column,sum\nyear,4049\nv,1.5\n", left_out),
        ("k,v\na,0.33\nb,0.33\nc,0.33\nTotal,1.00\n", "columns --reduce count", "column,count\nv,3\n", left_out),
        (&long, "columns --reduce count", "column,count\nv,50000\n", left_out),
        ("k,v\na,100\nb,200\nTotal,301\n", "columns", "column,sum\nv,601\n", kept),
        ("k,v\na,1.5\nb,2.5\nTotal,4.5\n", "columns", "column,sum\nv,8.5\n", kept),
        ("k,v\na,1\nTotal,1\nb,2\n", "columns", "column,sum\nv,4\n", kept),
        ("k,v\nTotal,0\n", "columns --reduce count", "column,count\nv,1\n", kept),
        ("k,v\na,1\nb,2\nc,3\n", "columns", "column,sum\nv,6\n", ""),
    ]);
}

#[test]
fn a_quoted_empty_cell_is_a_row() {
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("k\na\n\"\"\nb\n", "columns --header --by k --reduce count", "k,count\na,1\n,1\nb,1\n", ""),
        ("v\n1\n\"\"\n3\n", "columns --reduce count,argmax", "column,count,argmax\nv,2,2\n", ""),
        ("\"0\",\"0\"\n\"\",\"\"\n\"3\",\"4\"\n", MIN, "min 5\n", ""),
    ]);
}

#[test]
fn empty_rows_are_counted_just_where_the_output_numbers_the_rows() {
    let text = "x,y\n0,0\n,\n3,4\n3.1,4\n\n";
    let argmin = "pairs --term distance --reduce argmin";
    Folder::assert_gives(&[
        (
            text,
            argmin,
            "argmin 1 2\n",
            "row numbers leave out 1 empty row (line 3)",
        ),
        ("\n0\n\n\n5\n6\n", argmin, "argmin 1 2\n", "2 empty rows"),
    ]);
    for (line, has_note) in [
        ("pairs --term distance --per-point", true),
        ("pairs --term distance --gradient", true),
        ("pairs --term r*(j-i)", true),
        ("pairs --term x_i*x_j", false),
        ("distances", true),
        ("neighbors --nearest 1", true),
        ("neighbors --within 1", true),
        ("unique --index i.npy", true),
        ("unique --inverse i.npy", true),
        ("columns --reduce argmax", true),
        (MIN, false),
        ("neighbors --within 1 --json", false),
        ("histogram --bins 1 --range 0:9", false),
        ("unique --counts c.npy", false),
        ("columns --by x", false),
    ] {
        let run = Folder::piped(text, line);
        assert_eq!(
            (run.status, run.err.contains("empty row")),
            (0, has_note),
            "{line}: {run:?}"
        );
    }
}

#[test]
fn a_note_on_lines_left_out_counts_them() {
    let text = "A survey\nof May\n\nk,v\n---\na,1\n#b,c\n#d,e\n#f,g\n===\n";
    for note in ["2 lines (from line 1) as a title", "2 rules", "3 comments"] {
        Folder::assert_gives(&[(text, "columns", "column,sum\nv,1\n", note)]);
    }
}

#[test]
fn advice_never_drops_a_row_of_data() {
    for (text, line) in [
        ("1,2o\n3,4\n5,6\n", "columns"),
        ("2o\n3\n4\n", "columns"),
        ("a,1o\nb,2\nc,3\n", "columns"),
        ("1,2\n3,4,5\n6,7,8\n", "columns"),
        ("A title\n1,2\n3,4,5\n6,7,8\n", MIN),
        ("k,v\nAnn,absent\nBob,3\nCy,4\n", "columns --columns v"),
        ("k,v\na,1\nb\nc,2\n", "columns --by k"),
        ("x,y\n1,2\n3,4\nTotal,7\n", "columns"),
        ("x\n1\nabsent\n5\n", "columns"),
        ("x,y\n1,2\n<0.1,<0.1\n5,6\n", "columns"),
        ("a,b,c\n1,2,3\n3;4;5\n5,6,7\n", "columns"),
        ("6,7\n1,2,3,4,5\n1,2,3,4,5\n", "columns"),
        ("x,y\n1,2\n3o,4o\n5,6\n", MIN),
        ("a,b,c,1\nd,e\nf,g,h,2\n", "unique"),
    ] {
        let run = Folder::piped(text, line);
        let drops = ["--skip", "--header", "put a #"]
            .iter()
            .any(|advice| run.err.contains(advice));
        assert!(run.status == 1 && !drops, "{text:?}: {run:?}");
    }
}

#[test]
fn a_product_counts_the_empty_rows_of_an_axis_if_it_gives_a_row_number() {
    let folder = Folder::with(&[("a.txt", "3\n\n1\n")]);
    let notes = |reduction| {
        folder
            .on_cpu(&format!("product @a.txt --term c0 --reduce {reduction}"))
            .err
    };
    assert!(notes("argmin").contains("1 empty row") && notes("min").is_empty());
}
