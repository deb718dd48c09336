import pytest
from tiny import tiny_rig

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.recordings import read_queries, write_queries
from geometry_or_tracker.track.results import MAX_TRACKS, Pixel, Query

RIG = tiny_rig()
POINTS = [Query((1.5, -0.25, 1.0), 0, "Säge"), Query((0.125, 2.0, 0.5), 3, "007")]


def read(tmp_path, text):
    (tmp_path / "q.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_queries(tmp_path / "q.csv", RIG, frames=10)


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,z,label\n0,1.5,-0.25,1,Säge\n3,0.125,2,0.5,007",
        "\ufeffframe,x,y,z,label\r\n0,1.5,-0.25,1,Säge\r\n3,0.125,2,0.5,007\r\n",
        "frame,x,y,z,label\r0,1.5,-0.25,1,Säge\r3,0.125,2,0.5,007\r",
        "sep=;\nFrame;X;Y;Z;Label\n0;1,5;-0,25;1;Säge\n3;0,125;2;0,5;007\n;;;;\n",
        'frame,x,y,z,label\n0,"1,5","-0,25",1,"Säge"\n3,"0,125",2,"0,5","007"\n',
        "Monday,,,\n\n frame , x , y , z , label ,\n\n0, 1.5, -0.25, 1, Säge,\n \n3, .125, 2., 0.5, 007,\n",
        "label\tz\ty\tx\tframe\nSäge\t1\t\N{MINUS SIGN}0.25\t1.5\t0\n007\t0.5\t2\t0.125\t3.0\n",
        "# frame,x,y,z,label\n0.0e+00,1.5e+00,-2.5e-01,1,Säge\n# a comment\n3.00,0.125,+2,0.5,007\n",
        "Frame,X (m),Y (m),Z [m],Label\n0,1.5,-0.25,1,Säge\n3,0.125,2,0.5,007",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == POINTS


def test_pixels_need_no_label_and_ignore_a_cameras_letter_case(tmp_path):
    assert read(tmp_path, "frame,camera,u,v\n2,LEFT,31,0.5") == [Query(Pixel("left", 31, 0.5), 2)]


@pytest.mark.parametrize("u", ["1,011.25", "1.011,25", "1\N{NO-BREAK SPACE}011,25"])
def test_thousands_may_be_grouped_where_that_is_plain(tmp_path, u):
    (tmp_path / "q.csv").write_text(f"frame;camera;u;v\n1 200;left;{u};1,250", encoding="utf-8")
    assert read_queries(tmp_path / "q.csv") == [Query(Pixel("left", 1011.25, 1.25), 1200)]


def test_other_columns_are_named_and_ignored(tmp_path, caplog):
    assert read(tmp_path, "frame,x,y,z,lable\n0,1,2,3,saw") == [Query((1, 2, 3), 0)]
    assert "lable" in caplog.text


def test_round_trip_of_points_pixels_and_awkward_labels(tmp_path):
    queries = [*POINTS, Query(Pixel("right", 1 / 3, 7), 9, 'a "b", c;\nd'), Query((0.1, 0.2, 0.3), 1, "#1")]
    write_queries(tmp_path / "q.csv", queries)
    assert read_queries(tmp_path / "q.csv", RIG) == queries


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("0,1,2,3\n", "no header"),
        ("frame,x,y,z\n", "no queries"),
        ("frame,x,y,z".encode("utf-16"), "UTF-8"),
        ("frame,x,y\n0,1,2", "line 1: the column z is missing"),
        ("frame,x,y,z,x\n", "x appears twice"),
        ("frame,x,y,z\n#N/A,1,2,3", "frame must be a number"),
        ("frame,x (mm),y (mm),z (mm)\n0,1,2,3", "line 1: .*metres"),
        ("title\nframe,x,y,z\n\n0,1,2,3\n0,1,two,3", "line 5: y must be a number, not 'two'"),
        ("frame,x,y,z\n0,1,2", "line 2: z is empty"),
        ("frame,x,y,z\n0,nan,2,3", "x must be a number"),
        ("frame,x,y,z\n0,1e999,2,3", "x must be a number"),
        ("frame,x,y,z\n0,1,5,2,5,3,5", "line 2: a value has no column"),
        ("frame,x,y,z\n0,1500,-250,1000", "line 2: .*millimetres"),
        ("frame,x,y,z\n10,1,2,3", "line 2: frame 10 is past the end"),
        ("frame,x,y,z\n-1,1,2,3", "whole number"),
        ("frame,x,y,z\n0.5,1,2,3", "whole number"),
        ("frame;x;y;z\n1.000;1;2;3", "ambiguous"),
        ('frame,camera,u,v\n0,left,"1,011",3', "line 2: u '1,011' is ambiguous"),
        ("frame;camera;u;v\n0;left;3;1.011", "line 2: v '1.011' is ambiguous"),
        ('frame,x,y,z,label\n0,1,2,3,"saw\n0,1,2,3,drill\n', "quote"),
        ("frame,camera,u,v\n0,lft,1,1", "line 2: unknown camera 'lft'; did you mean 'left'"),
        ("frame,camera,u,v\n0,left,32,1", "outside the 32x24 image of left"),
        ("frame,x,y,z,camera,u,v\n0,1,2,3,left,1,1", "not both"),
        pytest.param("frame,x,y,z\n" + "0,1,2,3\n" * (MAX_TRACKS + 1), f"at most {MAX_TRACKS}", id="too many"),
    ],
)
def test_errors_name_the_file_line_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"q.csv: .*{cause}"):
        read(tmp_path, text)
